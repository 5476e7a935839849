import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RawValueData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.types.RowKind;
import org.apache.flink.types.variant.Variant;

/** A live view of some columns of a generator's latest event. Flink's own rows would box and cast each field. */
record EventRow(long[] numbers, BinaryStringData[] texts, int[] columns) implements RowData {
  @Override public int getArity() { return columns.length; }
  @Override public RowKind getRowKind() { return RowKind.INSERT; }
  @Override public boolean isNullAt(int i) { return false; }
  @Override public int getInt(int i) { return (int) getLong(i); }
  @Override public long getLong(int i) { return numbers[columns[i]]; }
  @Override public TimestampData getTimestamp(int i, int precision) { return TimestampData.fromEpochMillis(getLong(i)); }
  @Override public StringData getString(int i) { return texts[columns[i]]; }

  @Override public void setRowKind(RowKind kind) { throw new UnsupportedOperationException(); }
  @Override public boolean getBoolean(int i) { throw new UnsupportedOperationException(); }
  @Override public byte getByte(int i) { throw new UnsupportedOperationException(); }
  @Override public short getShort(int i) { throw new UnsupportedOperationException(); }
  @Override public float getFloat(int i) { throw new UnsupportedOperationException(); }
  @Override public double getDouble(int i) { throw new UnsupportedOperationException(); }
  @Override public DecimalData getDecimal(int i, int precision, int scale) { throw new UnsupportedOperationException(); }
  @Override public <T> RawValueData<T> getRawValue(int i) { throw new UnsupportedOperationException(); }
  @Override public byte[] getBinary(int i) { throw new UnsupportedOperationException(); }
  @Override public ArrayData getArray(int i) { throw new UnsupportedOperationException(); }
  @Override public MapData getMap(int i) { throw new UnsupportedOperationException(); }
  @Override public RowData getRow(int i, int fields) { throw new UnsupportedOperationException(); }
  @Override public Variant getVariant(int i) { throw new UnsupportedOperationException(); }
}
