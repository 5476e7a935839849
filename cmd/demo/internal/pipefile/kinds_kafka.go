package pipefile

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/kafka"
)

// kafkaKinds are local: a worker group shares only the partitions of JetStream.
func kafkaKinds() []kind {
	topicName := required("topic", anyText(), "The topic's name. It must exist.")
	return []kind{
		{name: "kafka-source", help: "Reads a Kafka topic, one row for each committed record. Each partition has its own watermark.",
			ports: "→ out", local: true, build: buildKafkaSource, settings: []setting{
				kafkaSetting(), topicName, payloadSetting(),
				optional("consumer-group", anyText(), "Gets the offsets after each checkpoint, for lag monitors. It must have no members."),
				optional("stop-at-end", boolean(), "End after the records that the topic held at the start, once the transactions among them have ended."),
				optional("metadata", metadataForm(), "The columns to add to each row, for its record's key, headers and timestamp."),
				optional("skip-lost", boolean(), "Warn and go on if retention has removed unread records, instead of failing."),
			}},
		{name: "kafka-sink", help: "Publishes each row as a record, in transactions. With checkpoints, exactly once.",
			ports: "in →", local: true, build: buildKafkaSink, settings: []setting{
				kafkaSetting(), topicName, payloadSetting(),
				optional("by", listOf(column()), "The record's key, which picks its partition. Records without a key all go to partition 0."),
				optional("metadata", metadataForm(), "The columns that become the record's key, headers and timestamp. They are left out of its value."),
				optional("writer", anyText(), "Ends the transactional id. Sinks that write to one topic at once need different ones.").or("out"),
				optional("repeat-unconfirmed", boolean(), "Resume even if the brokers have forgotten how far it wrote, and perhaps repeat the last checkpoint's output."),
			}},
	}
}

func kafkaSetting() setting {
	return required("kafka", section("kafka", slices.Concat([]setting{
		required("brokers", listOf(kafkaAddress()), "Addresses such as `host:9092`. There is no default."),
		optional("user", anyText(), "Goes with `password`."),
		optional("password", secretForm(), "Where the user's password is kept."),
		optional("sasl", oneOf("scram-sha-512", "scram-sha-256", "plain"), "How the user logs in. Without TLS, `plain` shows the password to the network.").or("scram-sha-512"),
		optional("tls", boolean(), "Use TLS. Any of the files below turns it on too."),
	}, tlsSettings())...).shortFor("brokers"), "The brokers, and how to log in.")
}

func kafkaAddress() *form {
	return textual("address", func(text string) (string, error) {
		if _, err := brokerAddress().parse(text); err != nil {
			return "", err
		}
		if _, err := kafka.NewClient(text); err != nil {
			return "", errors.New("write an address as host:port")
		}
		return text, nil
	})
}

// kafkaClient returns the client for a kafka section, or nil unless the plan is to run.
func (p *plan) kafkaClient(v value) *kafka.Client {
	p.checkLogin(v)
	if v.has("sasl") && !v.has("user") {
		p.add(v.get("sasl").keyAt, "kafka: sasl needs a user and a password")
	}
	files := v.has("ca-file") || v.has("cert-file")
	if refusal := v.get("tls"); files && refusal.given && !refusal.wrong && !v.bool("tls") {
		p.add(refusal.keyAt, "kafka: tls is false, but files for it are given")
	}
	password := p.secret(v.get("password"))
	if !p.live || len(p.troubles.list) > 0 {
		return nil
	}
	var options []kgo.Opt
	if v.has("user") {
		options = append(options, kgo.SASL(mechanismOf(v.string("sasl"), v.string("user"), password)))
	}
	if files || v.bool("tls") {
		config, err := p.tlsConfig(v)
		if err != nil {
			p.troubles.add(v.keyAt, "kafka: %v", err)
			return nil
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	client, err := kafka.NewClient(strings.Join(v.strings("brokers"), ","), options...)
	if err != nil {
		p.troubles.add(v.keyAt, "%v", err)
	}
	return client
}

func mechanismOf(name, user, password string) sasl.Mechanism {
	switch name {
	case "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	}
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
}

func (p *plan) tlsConfig(v value) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if v.has("ca-file") {
		trusted, err := os.ReadFile(p.resolve(v.string("ca-file")))
		if err != nil {
			return nil, fmt.Errorf("ca-file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, fmt.Errorf("ca-file: %s holds no PEM certificate", v.string("ca-file"))
		}
	}
	if v.has("cert-file") {
		own, err := tls.LoadX509KeyPair(p.resolve(v.string("cert-file")), p.resolve(v.string("key-file")))
		if err != nil {
			return nil, fmt.Errorf("cert-file and key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}

func buildKafkaSource(s *step) {
	options := []kafka.SourceOption{kafka.ConsumerGroup(s.string("consumer-group")), kafka.SkipLost(s.lossWarning())}
	if s.bool("stop-at-end") {
		options = append(options, kafka.StopAtEnd())
	}
	if s.has("metadata") {
		options = append(options, kafka.ReadMetadata(s.metadataColumns().attach))
	}
	source := kafka.NewSource(s.plan.kafkaClient(s.get("kafka")), s.string("topic"), codecOf(s.value), options...)
	s.reads(s.main(weir.From(s.plan.pipeline, source).Operator()))
	s.plan.endless = true
}

func buildKafkaSink(s *step) {
	s.checkDestination("kafka-source", "topic", func(v value) []string { return v.get("kafka").strings("brokers") })
	options := []kafka.SinkOption{kafka.WriterName(s.string("writer"))}
	if s.has("by") {
		options = append(options, kafka.Key(s.messageKey()))
	}
	if s.bool("repeat-unconfirmed") {
		options = append(options, kafka.RepeatUnconfirmed())
	}
	bodies := codecOf(s.value)
	if s.has("metadata") {
		option, rest := s.writesMetadata()
		options, bodies = append(options, option), rest
	}
	s.main(weir.To(s.rows(), kafka.NewSink(s.plan.kafkaClient(s.get("kafka")), s.string("topic"), bodies, options...)))
}
