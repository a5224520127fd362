// Command grafana stands in for a Grafana server in tests and demos. It starts a backend plugin with the libraries
// that Grafana uses, and serves Grafana's HTTP routes for it on loopback, with no authentication.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/signal"
	"syscall"
)

type host struct {
	plugin       *backendPlugin
	sources      *sourceStore
	provisioning string
	multiStatus  bool
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("dev/grafana: ", err)
	}
}

func run() error {
	var h host
	port := flag.Int("port", 3000, "the port; 0 takes a free one")
	pluginPath := flag.String("plugin", "target/debug/gpx_rollhouse", "a plugin's folder, or its backend binary")
	assets := flag.String("assets", "dist", "the folder with plugin.json and module.js, if -plugin is a binary")
	static := flag.String("static", "", "a folder to serve at /")
	logLevel := flag.String("log-level", "warn", "the least level of the plugin's log to print")
	flag.StringVar(&h.provisioning, "provisioning", "provisioning", "the folder with datasources/ and dashboards/")
	flag.BoolVar(&h.multiStatus, "multi-status", false, "answer 207, not 400, when a query fails")
	flag.Parse()

	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var err error
	if h.sources, err = provisionSources(h.provisioning); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	if h.plugin, err = startPlugin(*pluginPath, *assets, *logLevel); err != nil {
		return err
	}
	defer h.plugin.stop()

	fmt.Printf("Plugin host at http://%s\n", listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- http.Serve(listener, h.routes(*static)) }()
	select {
	case <-stopped.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func (h *host) routes(static string) http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range map[string]handler{
		"POST /api/ds/query":                             h.query,
		"POST /api/v1/eval":                              h.evaluate,
		"GET /api/datasources":                           h.sources.list,
		"POST /api/datasources":                          h.sources.create,
		"GET /api/datasources/uid/{uid}":                 h.sources.get,
		"PUT /api/datasources/uid/{uid}":                 h.sources.update,
		"DELETE /api/datasources/uid/{uid}":              h.sources.delete,
		"/api/datasources/uid/{uid}/health":              h.health,
		"/api/datasources/uid/{uid}/resources/{path...}": h.resource,
		"GET /api/plugins/{id}/metrics":                  h.metrics,
		"GET /api/search":                                h.search,
		"GET /api/dashboards/uid/{uid}":                  h.dashboard,
		"GET /public/plugins/{id}/{path...}":             h.asset,
		"GET /api/health": func(w http.ResponseWriter, _ *http.Request) error {
			return reply(w, http.StatusOK, object{"database": "ok"})
		},
		"/api/": func(http.ResponseWriter, *http.Request) error { return refusal{http.StatusNotFound, "Not found"} },
	} {
		mux.Handle(pattern, route)
	}
	if static != "" {
		mux.Handle("/", singlePage(static))
	}
	return mux
}

type object = map[string]any

// refusal is an error with the status and message that Grafana answers.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

type handler func(http.ResponseWriter, *http.Request) error

func (serve handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := serve(w, r)
	if err == nil || r.Context().Err() != nil {
		return
	}
	refused, ok := err.(refusal)
	if !ok {
		refused = refusal{http.StatusInternalServerError, "An error occurred within the plugin: " + err.Error()}
	}
	_ = reply(w, refused.status, object{"message": refused.message})
}

func reply(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(body)
}

func decode(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		return refusal{http.StatusBadRequest, "bad request data: " + err.Error()}
	}
	return nil
}
