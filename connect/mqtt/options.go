// Package mqtt connects pipelines to an MQTT 5 broker, through Eclipse Paho.
//
// [From] subscribes with a persistent session, and acknowledges a message once it is
// in a durable feed. [To] publishes. Both use QoS 1, so both deliver at least once.
// Neither can be part of a worker group.
package mqtt

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"
)

// Broker says where a broker is and how to log in. Each operator makes a connection of its own.
type Broker struct {
	// Address is "host:port", "mqtt://host:port" or, for TLS, "mqtts://host:port". The port is 1883, or with TLS 8883, if it is left out.
	Address        string
	User, Password string
	// TLS, if not nil, turns TLS on.
	TLS *tls.Config
}

// endpoint returns what to dial. Its error does not repeat the address, which may hold a password.
func (b Broker) endpoint() (address string, secure bool, err error) {
	if !strings.Contains(b.Address, "://") {
		b.Address = "mqtt://" + b.Address
	}
	parsed, err := url.Parse(b.Address)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.RequestURI(), "/") != "" {
		return "", false, errAddress
	}
	secure, known := map[string]bool{"mqtt": false, "tcp": false, "mqtts": true, "ssl": true, "tls": true}[parsed.Scheme]
	if !known {
		return "", false, errAddress
	}
	port := "1883"
	if secure = secure || b.TLS != nil; secure {
		port = "8883"
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port)), secure, nil
}

var errAddress = errors.New("write the broker's address as host:port, mqtt://host:port or mqtts://host:port, without credentials")

// Option changes [From] or [To]. Each ignores the options that are for the other.
type Option func(*settings)

type settings struct {
	clientID             string
	expiry               time.Duration
	skipRetained, retain bool
}

// ClientID names the operator at the broker. No other client may use the name, not even in the same
// pipeline. The default is a random one, which a source keeps in its checkpoints.
func ClientID(id string) Option { return func(s *settings) { s.clientID = id } }

// SessionExpiry sets for how long the broker keeps the messages of a source that is away. The default is 7 days.
func SessionExpiry(period time.Duration) Option { return func(s *settings) { s.expiry = period } }

// SkipRetained makes a source leave out the retained messages, which it otherwise gets when it first subscribes.
func SkipRetained() Option { return func(s *settings) { s.skipRetained = true } }

// Retain makes a sink ask the broker to keep each topic's last message for later subscribers.
func Retain() Option { return func(s *settings) { s.retain = true } }

// randomClientID has the 23 letters and digits that every broker must allow.
func randomClientID() string { return "weir" + rand.Text()[:19] }
