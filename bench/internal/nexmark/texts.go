package nexmark

import (
	"fmt"
	"strings"
	"sync"

	"github.com/weir/weir/bench/internal/splitmix"
)

const (
	poolLetters      = 4096
	numberedChannels = 10_000
	sideKeys         = 10_000
)

var namedChannels = [...]string{"Apple", "Google", "Facebook", "Baidu"}

// texts are made once, so that making them does not swamp a query.
type texts struct {
	// pool has room for the longest text after each of its first poolLetters.
	pool     string
	emails   [len(names)]string
	channels [len(namedChannels) + numberedChannels]channel
}

type channel struct{ name, url string }

var sharedTexts = sync.OnceValue(func() *texts {
	pool := make([]byte, 2*poolLetters)
	for i := range pool {
		pool[i] = 'a' + byte(splitmix.Hash(uint64(i))>>32%26)
	}
	t := &texts{pool: string(pool)}
	for i, name := range names {
		t.emails[i] = strings.ToLower(name) + "@example.com"
	}
	for i := range t.channels {
		d, c, number := dice(splitmix.Hash(uint64(i))), &t.channels[i], i-len(namedChannels)
		c.url = fmt.Sprintf("https://example.com/%s/%s/%s/item.htm?query=1", t.cut(&d, 5), t.cut(&d, 5), t.cut(&d, 5))
		if number < 0 {
			c.name = namedChannels[i]
			continue
		}
		if c.name = fmt.Sprint("channel-", number); number%10 != 0 {
			c.url += fmt.Sprint("&channel_id=", number)
		}
	}
	return t
})

// cut returns about so many letters, give or take a fifth.
func (t *texts) cut(d *dice, about int64) string {
	start := d.roll(poolLetters)
	return t.pool[start : start+about-about/5+d.roll(2*(about/5)+1)]
}

func (t *texts) channel(d *dice) *channel {
	if d.roll(2) == 0 {
		return &t.channels[d.roll(int64(len(namedChannels)))]
	}
	return &t.channels[int64(len(namedChannels))+d.roll(numberedChannels)]
}

// SideTable returns the rows that [Q13] looks up.
func SideTable() []Side {
	rows := make([]Side, sideKeys)
	for key := range rows {
		d := dice(splitmix.Hash(^uint64(key)))
		rows[key] = Side{int64(key), sharedTexts().cut(&d, 10)}
	}
	return rows
}
