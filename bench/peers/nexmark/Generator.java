import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Locale;
import java.util.StringJoiner;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.binary.BinaryStringData;

/** Makes the same events as bench/internal/nexmark, so it must roll the dice in the same order. */
final class Generator {
  /** The fields of the suite's three records, side by side. Weir has no credit card or description, so those stay empty. */
  static final String COLUMNS = """
      event_type INT, `dateTime` TIMESTAMP(3),
      person_id BIGINT, person_name STRING, person_emailAddress STRING, person_creditCard STRING,
      person_city STRING, person_state STRING, person_extra STRING,
      auction_id BIGINT, auction_itemName STRING, auction_description STRING, auction_initialBid BIGINT, auction_reserve BIGINT,
      auction_expires TIMESTAMP(3), auction_seller BIGINT, auction_category BIGINT, auction_extra STRING,
      bid_auction BIGINT, bid_bidder BIGINT, bid_price BIGINT, bid_channel STRING, bid_url STRING, bid_extra STRING
      """;

  // Positions in COLUMNS.
  private static final int TYPE = 0, TIME = 1;
  private static final int PERSON_ID = 2, NAME = 3, EMAIL = 4, CITY = 6, STATE = 7, PERSON_EXTRA = 8;
  private static final int AUCTION_ID = 9, ITEM = 10, INITIAL_BID = 12, RESERVE = 13, EXPIRES = 14, SELLER = 15, CATEGORY = 16, AUCTION_EXTRA = 17;
  private static final int AUCTION = 18, BIDDER = 19, PRICE = 20, CHANNEL = 21, URL = 22, BID_EXTRA = 23;
  static final int COLUMN_COUNT = 24;

  private static final long FIRST_MILLISECOND = 1_700_000_000_000L;
  private static final int EVENTS_PER_MILLISECOND = 10, DISORDER = 50, EVENTS_PER_ROUND = 50, AUCTIONS_PER_ROUND = 3;
  private static final int ACTIVE_PEOPLE = 10_000, OPEN_AUCTIONS = 1000, HOT_RUN = 100, LONGEST_AUCTION = 4000;
  private static final int POOL_LETTERS = 4096, NUMBERED_CHANNELS = 10_000, SIDE_KEYS = 10_000;
  private static final long[] LOWEST_PRICES = {100, 1000, 10_000, 100_000, 1_000_000, 10_000_000};

  private static final BinaryStringData NO_TEXT = text("");
  private static final BinaryStringData[] NAMES = words("Alder Birch Cedar Elm Fir Hazel Juniper Larch Maple Oak Rowan Willow");
  private static final BinaryStringData[] CITIES = words("Tucson Mesa Fresno Oakland Boise Nampa Eugene Salem Spokane Tacoma Casper Laramie");
  private static final BinaryStringData[] STATES = words("AZ AZ CA CA ID ID OR OR WA WA WY WY");
  private static final BinaryStringData[] NAMED_CHANNELS = words("Apple Google Facebook Baidu");
  private static final BinaryStringData[] EMAILS = new BinaryStringData[NAMES.length];
  private static final BinaryStringData[] CHANNELS = new BinaryStringData[NAMED_CHANNELS.length + NUMBERED_CHANNELS];
  private static final BinaryStringData[] URLS = new BinaryStringData[CHANNELS.length];
  private static final MemorySegment[] POOL = {MemorySegmentFactory.allocateUnpooledSegment(2 * POOL_LETTERS)};

  static {
    for (int i = 0; i < POOL[0].size(); i++) POOL[0].put(i, (byte) ('a' + (hash(i) >>> 32) % 26));
    for (int i = 0; i < NAMES.length; i++) EMAILS[i] = text(NAMES[i].toString().toLowerCase(Locale.ROOT) + "@example.com");
    for (int i = 0; i < CHANNELS.length; i++) {
      Dice dice = new Dice(i);
      int number = i - NAMED_CHANNELS.length;
      String url = "https://example.com/" + dice.cut(5) + "/" + dice.cut(5) + "/" + dice.cut(5) + "/item.htm?query=1";
      CHANNELS[i] = number < 0 ? NAMED_CHANNELS[i] : text("channel-" + number);
      URLS[i] = text(number < 0 || number % 10 == 0 ? url : url + "&channel_id=" + number);
    }
  }

  private final long first;
  private final long[] numbers = new long[COLUMN_COUNT];
  private final BinaryStringData[] texts = new BinaryStringData[COLUMN_COUNT];

  Generator(long seed) {
    first = seed << 40 ^ seed >>> 24;
    Arrays.fill(texts, NO_TEXT);
  }

  EventRow view(int[] columns) {
    return new EventRow(numbers, texts, columns);
  }

  /** Returns a time that neither event i nor a later one is before. */
  static long earliest(long i) {
    return FIRST_MILLISECOND + i / EVENTS_PER_MILLISECOND - DISORDER;
  }

  /** Makes event i. The fields of the other two kinds keep old values, which the suite's views filter out. */
  void generate(long i) {
    long number = first + 2 * i, round = i / EVENTS_PER_ROUND, turn = i % EVENTS_PER_ROUND;
    Dice when = new Dice(number), who = new Dice(number + 1), what = new Dice(~number);
    long at = earliest(i) + DISORDER - when.roll(DISORDER + 1);
    numbers[TIME] = at;
    if (turn == 0) {
      int place = (int) who.roll(CITIES.length), name = (int) who.roll(NAMES.length);
      numbers[TYPE] = 0;
      numbers[PERSON_ID] = round;
      texts[NAME] = NAMES[name];
      texts[EMAIL] = EMAILS[name];
      texts[CITY] = CITIES[place];
      texts[STATE] = STATES[place];
      texts[PERSON_EXTRA] = what.cut(120);
    } else if (turn <= AUCTIONS_PER_ROUND) {
      numbers[TYPE] = 1;
      numbers[AUCTION_ID] = round * AUCTIONS_PER_ROUND + turn - 1;
      numbers[SELLER] = who.pick(round, ACTIVE_PEOPLE, 3);
      numbers[CATEGORY] = 10 + who.roll(5);
      numbers[INITIAL_BID] = when.price();
      numbers[RESERVE] = numbers[INITIAL_BID] + who.price();
      numbers[EXPIRES] = at + 1 + what.roll(LONGEST_AUCTION);
      texts[ITEM] = what.cut(20);
      texts[AUCTION_EXTRA] = what.cut(400);
    } else {
      int channel = (int) (what.roll(2) == 0 ? what.roll(NAMED_CHANNELS.length) : NAMED_CHANNELS.length + what.roll(NUMBERED_CHANNELS));
      numbers[TYPE] = 2;
      numbers[AUCTION] = who.pick((round + 1) * AUCTIONS_PER_ROUND - 1, OPEN_AUCTIONS, 2);
      numbers[BIDDER] = who.pick(round, ACTIVE_PEOPLE, 3);
      numbers[PRICE] = when.price();
      texts[CHANNEL] = CHANNELS[channel];
      texts[URL] = URLS[channel];
      texts[BID_EXTRA] = what.cut(60);
    }
  }

  /** Prints one of the files of `demo bench nexmark-input`. */
  void printCsv(String table, long events, PrintStream out) {
    switch (table) {
      case "person" -> print(out, events, 0, "id,name,email,city,state,time,extra", PERSON_ID, NAME, EMAIL, CITY, STATE, TIME, PERSON_EXTRA);
      case "auction" -> print(out, events, 1, "id,item,initial_bid,reserve,time,expires,seller,category,extra",
          AUCTION_ID, ITEM, INITIAL_BID, RESERVE, TIME, EXPIRES, SELLER, CATEGORY, AUCTION_EXTRA);
      case "bid" -> print(out, events, 2, "seq,auction,bidder,price,channel,url,time,extra", AUCTION, BIDDER, PRICE, CHANNEL, URL, TIME, BID_EXTRA);
      case "side" -> out.print("key,value\n" + sideRows());
      default -> throw new IllegalArgumentException("no table " + table + ": use person, auction, bid or side");
    }
  }

  private void print(PrintStream out, long events, int type, String header, int... columns) {
    out.println(header);
    for (long i = 0; i < events; i++) {
      generate(i);
      if (numbers[TYPE] != type) continue;
      StringJoiner line = new StringJoiner(",", header.startsWith("seq") ? i + "," : "", "");
      for (int column : columns) line.add(texts[column] == NO_TEXT ? Long.toString(numbers[column]) : texts[column].toString());
      out.println(line);
    }
  }

  static String sideRows() {
    StringBuilder rows = new StringBuilder();
    for (long key = 0; key < SIDE_KEYS; key++) rows.append(key).append(',').append(new Dice(~key).cut(10)).append('\n');
    return rows.toString();
  }

  /** Holds both the bytes and the String, so that Flink never converts one to the other. */
  private static BinaryStringData text(String text) {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    return new BinaryStringData(new MemorySegment[] {MemorySegmentFactory.wrap(bytes)}, 0, bytes.length, text);
  }

  private static BinaryStringData[] words(String words) {
    return Arrays.stream(words.split(" ")).map(Generator::text).toArray(BinaryStringData[]::new);
  }

  private static long hash(long z) {
    z += 0x9E3779B97F4A7C15L;
    z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
    z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
    return z ^ (z >>> 31);
  }

  private static final class Dice {
    private long fraction;

    Dice(long number) {
      fraction = hash(number);
    }

    long roll(long sides) {
      // The second term makes the product unsigned, which Java 17 has no method for.
      long whole = Math.multiplyHigh(fraction, sides) + (fraction >> 63 & sides);
      fraction *= sides;
      return whole;
    }

    long price() {
      long lowest = LOWEST_PRICES[(int) roll(LOWEST_PRICES.length)];
      return lowest + roll(9 * lowest);
    }

    long pick(long newest, long recent, long hotQuarters) {
      return roll(4) < hotQuarters ? newest - newest % HOT_RUN : newest - roll(Math.min(recent, newest + 1));
    }

    /** Points into the pool without copying, as a Go substring does. */
    BinaryStringData cut(int about) {
      int start = (int) roll(POOL_LETTERS);
      return BinaryStringData.fromAddress(POOL, start, about - about / 5 + (int) roll(2 * (about / 5) + 1));
    }
  }
}
