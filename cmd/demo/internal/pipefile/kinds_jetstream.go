package pipefile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir"
	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/outage"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

// jetStreamKinds ends with Kafka's, which use the same settings for payloads and logins.
func jetStreamKinds() []kind {
	streamName := required("stream", anyText(), "The stream's name.")
	return []kind{
		{name: "jetstream-source", help: "Reads a JetStream stream, one row for each message. Each partition has its own watermark.",
			ports: "→ out", build: buildJetStreamSource, settings: []setting{
				natsSetting(), streamName, payloadSetting(),
				optional("stop-at-end", boolean(), "End after the messages that the stream held at the start."),
				optional("skip-lost", boolean(), "Warn and go on if retention has removed unread messages, instead of failing."),
			}},
		{name: "jetstream-sink", help: "Publishes each row as a message. With checkpoints, exactly once.",
			ports: "in →", build: buildJetStreamSink, settings: []setting{
				natsSetting(), streamName, payloadSetting(),
				optional("by", listOf(column()), "The key that picks each row's partition."),
				optional("writer", anyText(), "Ends the subjects. Sinks that write to one stream at once need different ones.").or("out"),
				optional("create", section("new stream",
					optional("partitions", between(1, 1024), "It cannot change later.").or("1"),
					optional("replicas", between(1, 5), "How many servers hold it.").or("1"),
					optional("max-age", duration(), "Older messages are dropped."),
					optional("max-size", size(), "Beyond it the oldest messages are dropped."),
				), "Creates the stream unless it is there."),
			}},
		{name: "rekey", help: "In a worker group, moves each row to the worker that holds its new key. Otherwise it does nothing.",
			ports: "in → out", build: buildRekey, settings: []setting{
				optional("by", listOf(column()), "The key of the next keyed operator. Leave it out before one that has none."),
			}},
	}
}

// payloadSetting is the format of a broker's messages; see [codecOf].
func payloadSetting() setting {
	return optional("payload", oneOf("json", "msgpack"), "The format of a message.").or("json")
}

func codecOf(v value) payload.Codec[row] {
	if v.string("payload") == "msgpack" {
		return payload.Msgpack[row]()
	}
	return payload.JSON[row]()
}

// lossWarning returns what tells of a lost position, or nil unless the user chose to skip those.
func (s *step) lossWarning() func(error) {
	if !s.bool("skip-lost") {
		return nil
	}
	return func(loss error) { cli.Say(s.plan.stderr, "warning: %s: %v", s.name, loss) }
}

// messageKey spells the key of a sink's rows as a worker group does.
func (s *step) messageKey() func(row) string {
	keyOf := s.keyOf(s.get("by"), s.from("in"))
	return func(r row) string { return keyOf(r).String() }
}

// brokerAddress refuses credentials, without repeating them.
func brokerAddress() *form {
	return textual("address", func(text string) (string, error) {
		if text == "" || strings.Contains(text, "@") {
			return "", errors.New("give an address without credentials; those come from a file or the environment")
		}
		return text, nil
	})
}

// secretForm says where a secret is kept. A file never holds the secret itself.
func secretForm() *form {
	return section("secret",
		optional("env", anyText(), "The environment variable that holds it."),
		optional("file", path(), "The file that holds it."),
	)
}

// secret returns what a secret section points to. It reads nothing while the file is only checked.
func (p *plan) secret(v value) string {
	if v.given && !v.wrong && v.has("env") == v.has("file") {
		p.add(v.keyAt, "%s: give exactly one of env and file", v.name)
	}
	if !v.given || !p.live {
		return ""
	}
	secret := os.Getenv(v.string("env"))
	if v.has("file") {
		data, err := os.ReadFile(p.resolve(v.string("file")))
		if err != nil {
			p.troubles.add(v.at, "%s: %v", v.name, err)
			return ""
		}
		secret = strings.TrimRight(string(data), "\r\n")
	}
	if secret == "" {
		p.troubles.add(v.at, "%s: the variable or file that should hold it is empty or not set", v.name)
	}
	return secret
}

func tlsSettings() []setting {
	return []setting{
		optional("ca-file", path(), "The certificates to trust for TLS."),
		optional("cert-file", path(), "The client's TLS certificate; goes with `key-file`."),
		optional("key-file", path(), "That certificate's key."),
	}
}

func (p *plan) checkLogin(v value) {
	if v.has("user") != v.has("password") || v.has("cert-file") != v.has("key-file") {
		p.add(v.keyAt, "%s: user goes with password, and cert-file with key-file", v.name)
	}
}

// checkDestination refuses a sink whose stream or topic, named by the key, is
// also read on the same servers, or written there under the same name.
func (s *step) checkDestination(sourceKind, key string, serversOf func(value) []string) {
	for _, other := range s.plan.get("operators").parts {
		switch kind := other.string("kind"); {
		case s.string(key) == "" || other.string(key) != s.string(key) || !slices.Equal(serversOf(other), serversOf(s.value)):
		case kind == sourceKind:
			s.fault(s.get(key), fmt.Errorf("it is also the input of %s, which would read what is written", other.name))
		case kind == s.kind.name && s.plan.step(other.name) != nil && other.name != s.name && other.string("writer") == s.string("writer"):
			s.fault(s.get(key), fmt.Errorf("%s writes there too; give each a writer of its own", other.name))
		}
	}
}

func natsSetting() setting {
	return required("nats", section("nats", slices.Concat([]setting{
		required("servers", listOf(brokerAddress()), "Addresses such as `nats://host:4222`. There is no default."),
		optional("user", anyText(), "Goes with `password`."),
		optional("password", secretForm(), "Where the user's password is kept."),
		optional("token", secretForm(), "Where a token is kept."),
		optional("credentials-file", path(), "A NATS `.creds` file."),
	}, tlsSettings())...).shortFor("servers"), "The servers, and how to log in.")
}

// natsClient returns the connection for a nats section, or nil unless the plan is to run. Equal sections share one.
func (p *plan) natsClient(v value) *jetstream.Client {
	if client, ok := p.clients["nats "+v.String()].(*jetstream.Client); ok {
		return client
	}
	p.checkLogin(v)
	options := []nats.Option{nats.UserInfo(v.string("user"), p.secret(v.get("password"))), nats.Token(p.secret(v.get("token")))}
	if !p.live || len(p.troubles.list) > 0 {
		return nil
	}
	if v.has("credentials-file") {
		options = append(options, nats.UserCredentials(p.resolve(v.string("credentials-file"))))
	}
	if v.has("ca-file") {
		options = append(options, nats.RootCAs(p.resolve(v.string("ca-file"))))
	}
	if v.has("cert-file") {
		options = append(options, nats.ClientCert(p.resolve(v.string("cert-file")), p.resolve(v.string("key-file"))))
	}
	client, err := jetstream.Connect(strings.Join(v.strings("servers"), ","), options...)
	if err != nil {
		p.troubles.add(v.keyAt, "%v", err)
		return nil
	}
	p.clients["nats "+v.String()], p.closers = client, append(p.closers, client.Close)
	return client
}

func jetStreamStoreForm() *form {
	return section("jetstream store", natsSetting(),
		required("name", anyText(), "Names the store on the server."),
		optional("replicas", between(1, 5), "How many servers hold it.").or("1"),
		optional("lease", duration(), "How long it stays locked after its process has died.").or("5s"),
	)
}

func (p *plan) jetStreamStore(v value) supervisor.Store {
	return jetstream.NewStore(p.natsClient(v.get("nats")), v.string("name"), jetstream.Replicas(v.int("replicas")), jetstream.Lease(v.duration("lease")))
}

func (p *plan) groupOptions() []jetstream.GroupOption {
	options := []jetstream.GroupOption{jetstream.PipelineOptions(p.options()...), jetstream.Logger(cli.OutageLog(p.stderr))}
	if interval := p.interval(); interval > 0 {
		options = append(options, jetstream.CheckpointEvery(interval))
	}
	return options
}

func buildJetStreamSource(s *step) {
	options := []jetstream.SourceOption{jetstream.SkipLost(s.lossWarning())}
	if s.bool("stop-at-end") {
		options = append(options, jetstream.StopAtEnd())
	}
	source := jetstream.NewSource(s.plan.natsClient(s.get("nats")), s.string("stream"), codecOf(s.value), options...)
	s.reads(s.main(weir.From(s.plan.pipeline, source).Operator()))
	s.plan.shared, s.plan.endless = cmp.Or(s.plan.shared, s), true
}

func buildJetStreamSink(s *step) {
	client := s.plan.natsClient(s.get("nats"))
	if create := s.get("create"); create.given && client != nil && !s.plan.upgrade.DryRun {
		ctx := outage.NewTracker(cli.OutageLog(s.plan.stderr), s.name).Context(s.plan.ctx)
		if err := client.CreateStream(ctx, s.string("stream"), create.int("partitions"),
			jetstream.Replicas(create.int("replicas")), jetstream.MaxAge(create.duration("max-age")), jetstream.MaxBytes(as[int64](create.get("max-size"))),
		); err != nil {
			s.plan.troubles.add(create.keyAt, "%s: %v", s.name, err)
		}
	}
	s.checkDestination("jetstream-source", "stream", func(v value) []string { return v.get("nats").strings("servers") })
	options := []jetstream.SinkOption{jetstream.WriterName(s.string("writer"))}
	if s.has("by") {
		options = append(options, jetstream.Key(s.messageKey()))
	}
	s.main(weir.To(s.rows(), jetstream.NewSink(client, s.string("stream"), codecOf(s.value), options...)))
}

func buildRekey(s *step) {
	keyOf := s.keyOf(s.get("by"), s.from("in"))
	s.passes()
	in := ops.Map(s.rows(), func(r row) row { return r })
	s.main(in.Operator())
	if s.plan.pipeline.Share() != nil {
		// Rekey names its own operators, and takes only letters, digits, - and _.
		moved := jetstream.Rekey(in, fmt.Sprintf("rekey-%x", s.name), keyOf)
		s.after("out", "moved", ops.Map(moved, func(r row) row { return r }).Operator())
	}
}
