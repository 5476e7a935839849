package mqtt_test

import (
	"fmt"

	"github.com/weir/weir/connect/mqtt"
)

// Text from a tuple cannot add a level to the topic.
func ExampleTopic() {
	fmt.Println(mqtt.Topic("rooms", "kitchen", "heat"))
	_, err := mqtt.Topic("rooms", "kitchen/../hall", "heat")
	fmt.Println(err)
	// Output:
	// rooms/kitchen/heat <nil>
	// "kitchen/../hall" cannot be one level of a topic, as it holds a slash
}
