package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/weir/weir/connect/s3"
	"github.com/weir/weir/supervisor"
)

// InS3 reports whether the value of --state names a bucket rather than a directory.
func InS3(place string) bool { return strings.HasPrefix(place, "s3://") }

// Store returns the store that --state names, without touching it. With a keep of 0, it keeps its default number of checkpoints.
func Store(place string, keep int) (supervisor.Store, error) {
	var inDir supervisor.StoreOption
	var inBucket s3.Option
	if keep > 0 {
		inDir, inBucket = supervisor.Keep(keep), s3.Keep(keep)
	}
	if !InS3(place) {
		return supervisor.Dir(place, inDir), nil
	}
	endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if endpoint == "" {
		return nil, fmt.Errorf("%s needs the server's URL in AWS_ENDPOINT_URL; there is no default", place)
	}
	return s3.NewStore(endpoint, place, inBucket, s3.Region(cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))))
}
