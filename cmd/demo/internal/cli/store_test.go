package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestABucketIsReachedAsTheEnvironmentSays(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path + " " + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	for name, value := range map[string]string{"ENDPOINT_URL_S3": server.URL, "ENDPOINT_URL": "overridden", "REGION": "north", "ACCESS_KEY_ID": "me", "SECRET_ACCESS_KEY": "word"} {
		t.Setenv("AWS_"+name, value)
	}
	store, err := Store("s3://state/job", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, err := store.List(t.Context()); err == nil || !strings.Contains(err.Error(), "Access Denied") {
		t.Fatalf("got %v", err)
	}
	if got := <-asked; !strings.HasPrefix(got, "/state/job/head ") || !strings.Contains(got, "=me/") || !strings.Contains(got, "/north/s3/") {
		t.Errorf("it asked for %s", got)
	}
}
