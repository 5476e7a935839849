package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connect/internal/broker"
)

var (
	errNoClient = errors.New("the Kafka client is nil, or was not made by NewClient")
	errNoCodec  = errors.New("the payload codec is nil")
	errInGroup  = errors.New("a worker group cannot use Kafka: every instance would read the whole topic, or write under the same name")
	errSlow     = errors.New("the brokers are slow to answer")
)

// Client says how to reach a cluster. It holds no connection: each source and
// sink makes its own when it opens. Any number of them may share one Client.
type Client struct {
	seeds   []string
	options []kgo.Opt
}

// NewClient takes a comma-separated list of host:port addresses. There is no
// default address. Credentials and TLS are among the options, such as [kgo.SASL]
// and [kgo.DialTLSConfig], and no error repeats them. Options that make a client
// consume are refused when a connector opens, and [kgo.ManualFlushing] and
// [kgo.DefaultProduceTopicAlways] when a sink does.
func NewClient(brokers string, options ...kgo.Opt) (*Client, error) {
	client := &Client{options: slices.DeleteFunc(slices.Clone(options), func(option kgo.Opt) bool { return option == nil })}
	for i, address := range strings.Split(brokers, ",") {
		address = strings.TrimSpace(address)
		host, port, _ := net.SplitHostPort(address)
		// The address is not quoted, since a mistaken one may hold a password.
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, "@/ ") {
			return nil, fmt.Errorf("connect to Kafka: broker address %d is not of the form host:port", i+1)
		}
		client.seeds = append(client.seeds, address)
	}
	if err := kgo.ValidateOpts(client.with()...); err != nil {
		return nil, fmt.Errorf("connect to Kafka: %w", err)
	}
	return client, nil
}

// with returns defaults that the user may override, the user's options, and then what a connector depends on.
func (c *Client) with(required ...kgo.Opt) []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.ClientID("weir"),
		// Longer waits are left to the connectors, which report them.
		kgo.RequestRetries(2),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return broker.FirstBackoff << min(max(failures, 0), 5) }),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
		kgo.FetchMaxBytes(responseBytes),
	}
	return slices.Concat(defaults, c.options, required, []kgo.Opt{kgo.SeedBrokers(c.seeds...)})
}

// open connects and looks a topic up, which must exist.
func (c *Client) open(ctx context.Context, name string) (conn *kgo.Client, found topicInfo, err error) {
	if c == nil || len(c.seeds) == 0 {
		return nil, found, errNoClient
	}
	if broker.InWorkerGroup(ctx) {
		return nil, found, errInGroup
	}
	if name == "" {
		return nil, found, errors.New("the topic's name is empty")
	}
	if conn, err = kgo.NewClient(c.with()...); err != nil {
		return nil, found, err
	}
	partitions, _ := conn.OptValue(kgo.ConsumePartitions).(map[string]map[int32]kgo.Offset)
	if topics, _ := conn.OptValue(kgo.ConsumeTopics).([]string); len(topics)+len(partitions) > 0 || conn.OptValue(kgo.ConsumerGroup) != "" {
		conn.Close()
		return nil, found, errors.New("the client's options name a group or topics to consume; give those to NewSource instead")
	}
	err = prepare(ctx, func(ctx context.Context) (err error) {
		if found, err = describe(ctx, conn, name); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return broker.Permanent(broker.MissingError{Kind: "topic", Name: name})
		}
		return err
	})
	if err != nil {
		conn.Close()
		return nil, found, err
	}
	return conn, found, nil
}

type topicInfo struct {
	// id differs for a topic that was deleted and created anew.
	id      [16]byte
	leaders []leader
}

// leader is a partition's broker and its epoch. Either may be -1.
type leader struct{ broker, epoch int32 }

// describe asks a broker; kadm would answer from a cache.
func describe(ctx context.Context, conn *kgo.Client, name string) (topicInfo, error) {
	request, topic := kmsg.NewPtrMetadataRequest(), kmsg.NewMetadataRequestTopic()
	topic.Topic = &name
	request.Topics, request.AllowAutoTopicCreation = append(request.Topics, topic), false
	response, err := request.RequestWith(ctx, conn)
	if err != nil {
		return topicInfo{}, err
	}
	if len(response.Topics) != 1 {
		return topicInfo{}, fmt.Errorf("the broker said nothing of topic %q", name)
	}
	answer := response.Topics[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return topicInfo{}, fmt.Errorf("topic %q: %w", name, err)
	}
	if len(answer.Partitions) == 0 {
		return topicInfo{}, fmt.Errorf("topic %q has no partitions yet", name)
	}
	found := topicInfo{answer.TopicID, slices.Repeat([]leader{{-1, -1}}, len(answer.Partitions))}
	for _, p := range answer.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(found.leaders) {
			found.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
		}
	}
	return found, nil
}

const readCommitted = 1

// landmark is a place in a log, as a request for its offset spells it.
type landmark struct {
	timestamp int64
	isolation int8
}

var logStart, localStart, logEnd, stableEnd = landmark{-2, 0}, landmark{-4, 0}, landmark{-1, 0}, landmark{-1, readCommitted}

// listOffsets returns all that it can get. Unlike kadm it names each partition's leader epoch, so that a former leader refuses.
func listOffsets(ctx context.Context, conn *kgo.Client, topic string, epochs map[int32]int32, place landmark) (map[int32]int64, error) {
	request, offsets := kmsg.NewPtrListOffsetsRequest(), map[int32]int64{}
	request.IsolationLevel, request.Topics = place.isolation, []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for partition, epoch := range epochs {
		asked := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: epoch, Timestamp: place.timestamp}
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	response, err := request.RequestWith(ctx, conn)
	if response != nil && len(response.Topics) == 1 {
		for _, p := range response.Topics[0].Partitions {
			if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil {
				err = fmt.Errorf("partition %d: %w", p.Partition, refusal)
			} else if _, asked := epochs[p.Partition]; asked {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	if len(offsets) < len(epochs) {
		return offsets, fmt.Errorf("list the offsets of topic %q: %w", topic, cmp.Or[error](err, kerr.UnknownTopicOrPartition))
	}
	return offsets, nil
}

// isPermanent goes by a list, since the protocol's own flag also covers errors
// that a new transaction or fresh metadata mends.
func isPermanent(err error) bool {
	refusal, _ := errors.AsType[*kerr.Error](err)
	switch refusal {
	case kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.InvalidTopicException, kerr.InvalidGroupID, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.InvalidTransactionTimeout,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.InvalidRequest, kerr.PolicyViolation,
		kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat, kerr.UnsupportedCompressionType:
		return true
	}
	return broker.IsPermanent(err) || errors.As(err, new(*tls.CertificateVerificationError))
}

// discreet drops the broker's own words on a failed login, which may quote it.
func discreet(err error) error {
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return kerr.SaslAuthenticationFailed
	}
	return err
}

func retry(ctx context.Context, outages *broker.Outages, timeout time.Duration, attempt func(context.Context) error) error {
	policy := broker.Policy{System: "Kafka", Timeout: timeout, Permanent: isPermanent}
	defer outages.Watch(ctx, policy, errSlow)()
	return outages.Retry(ctx, policy, func(ctx context.Context) error { return discreet(attempt(ctx)) })
}

// prepare limits the work of Open, which has no report to show an outage in.
func prepare(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, broker.OpenPatience, fmt.Errorf("no Kafka broker answered for %v", broker.OpenPatience))
	defer cancel()
	return retry(ctx, new(broker.Outages), broker.FirstTimeout, attempt)
}
