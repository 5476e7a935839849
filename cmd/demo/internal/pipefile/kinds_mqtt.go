package pipefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/cli"
	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/typesys"
)

func mqttKinds() []kind {
	clientID := optional("client-id", anyText(), "Its name at the broker, which no other client may use. The default is a random one, which a source keeps in its checkpoints.")
	return []kind{
		{name: "mqtt-source", help: "Subscribes to MQTT topics, one row for each message. With checkpoints, at least once.",
			ports: "→ out", local: true, build: buildMQTTSource, settings: []setting{
				mqttSetting(), required("topic", listOf(anyText()), "The topics, in which `+` matches one level and `#` all the rest."), payloadSetting(),
				optional("topic-column", column(), "The column that gets the message's topic. It replaces a field of that name.").or("topic"),
				clientID,
				optional("session-expiry", duration(), "For how long the broker keeps messages while the source is away.").or("7d"),
				optional("skip-retained", boolean(), "Leave out the retained messages that a new subscription gets."),
				logSetting(),
			}},
		{name: "mqtt-sink", help: "Publishes each row as an MQTT message, at least once.",
			ports: "in →", local: true, build: buildMQTTSink, settings: []setting{
				mqttSetting(), optional("topic", anyText(), "The topic. `{name}` stands for a column, whose text must fit in one level."),
				optional("topic-column", column(), "In place of `topic`, the column that holds the whole topic."), payloadSetting(), clientID,
				optional("retain", boolean(), "Ask the broker to keep each topic's last message for later subscribers."),
			}},
	}
}

func mqttSetting() setting {
	return required("mqtt", section("mqtt", slices.Concat([]setting{
		required("broker", brokerAddress(), "An address such as `host:1883` or `mqtts://host`. There is no default."),
		optional("user", anyText(), "Goes with `password`."),
		optional("password", secretForm(), "Where the user's password is kept."),
		optional("tls", boolean(), "Use TLS. `mqtts://` or any of the files below turns it on too."),
	}, tlsSettings())...).shortFor("broker"), "The broker, and how to log in.")
}

func (s *step) mqttBroker() mqtt.Broker {
	p, v := s.plan, s.get("mqtt")
	p.checkLogin(v)
	files := v.has("ca-file") || v.has("cert-file")
	s.require(!files || !v.has("tls") || v.bool("tls"), v.get("tls"), "tls is false, but files for it are given")
	for _, other := range p.steps[:slices.Index(p.steps, s)] {
		if s.has("client-id") && other.string("client-id") == s.string("client-id") && other.get("mqtt").string("broker") == v.string("broker") {
			s.fault(s.get("client-id"), fmt.Errorf("%s has it too, and the broker would cut one of them off", other.name))
		}
	}
	broker := mqtt.Broker{Address: v.string("broker"), User: v.string("user"), Password: p.secret(v.get("password"))}
	if p.live && (files || v.bool("tls")) {
		var err error
		if broker.TLS, err = p.tlsConfig(v); err != nil {
			p.troubles.add(v.keyAt, "mqtt: %v", err)
		}
	}
	return broker
}

func buildMQTTSource(s *step) {
	options := []mqtt.Option{mqtt.ClientID(s.string("client-id")), mqtt.SessionExpiry(s.duration("session-expiry"))}
	if s.bool("skip-retained") {
		options = append(options, mqtt.SkipRetained())
	}
	messages := mqtt.From(s.plan.pipeline, s.mqttBroker(), s.strings("topic"), codecOf(s.value), s.logPath(), options...)
	s.reads(s.main(messages.Operator()))
	s.routes["in"], s.plan.owners[s.name+stageMark+"source"], s.plan.endless = noPort, s, true
	column := s.string("topic-column")
	s.after("out", "rows", ops.Map(messages, func(m mqtt.Message[row]) row { return m.Value.With(column, typesys.TextValue(m.Topic)) }).Operator())
	s.plan.whenStarted = append(s.plan.whenStarted, func() {
		cli.Say(s.plan.stderr, "%s: subscribed to %s", s.name, strings.Join(s.strings("topic"), ", "))
	})
}

func buildMQTTSink(s *step) {
	s.require(s.has("topic") != s.has("topic-column"), s.value, "give exactly one of topic and topic-column")
	options := []mqtt.Option{mqtt.ClientID(s.string("client-id"))}
	if s.bool("retain") {
		options = append(options, mqtt.Retain())
	}
	s.main(mqtt.To(s.rows(), s.mqttBroker(), s.topicOf(), codecOf(s.value), options...))
}

var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

func (s *step) topicOf() func(row) (string, error) {
	if v := s.get("topic-column"); v.given {
		s.uses(v, s.from("in"), v.text)
		return func(r row) (string, error) { return topicText(r, v.text) }
	}
	v := s.get("topic")
	for _, found := range placeholder.FindAllString(v.text, -1) {
		s.uses(v, s.from("in"), strings.Trim(found, "{}"))
	}
	// The file may give empty levels, as in /a/b, so the sample is checked as one level.
	sample := placeholder.ReplaceAllString(v.text, "x")
	if _, err := mqtt.Topic(strings.ReplaceAll(sample, "/", "_")); err != nil && v.given {
		s.fault(v, fmt.Errorf("%q cannot be published to: %w", v.text, cmp.Or(errors.Unwrap(err), err)))
	} else if strings.ContainsAny(sample, "{}") {
		s.fault(v, errors.New("a brace must be part of {name}"))
	}
	return func(r row) (topic string, failure error) {
		topic = placeholder.ReplaceAllStringFunc(v.text, func(found string) string {
			text, err := topicText(r, strings.Trim(found, "{}"))
			if err == nil && strings.Contains(text, "/") {
				err = fmt.Errorf("%s cannot be %.100q, as the slash would add a level to the topic", found, text)
			}
			failure = cmp.Or(failure, err)
			return text
		})
		return topic, failure
	}
}

func topicText(r row, column string) (string, error) {
	v := r.Get(column)
	if kind := v.Kind(); kind == typesys.KindAbsent || kind == typesys.KindNull || v.String() == "" {
		return "", fmt.Errorf("the topic needs the column %q, which is empty", column)
	}
	return v.String(), nil
}
