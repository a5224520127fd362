package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
)

// pluginContext names the user after the request's basic authentication, whose password is not checked.
func pluginContext(r *http.Request, ds *source) *pluginv2.PluginContext {
	login, _, _ := r.BasicAuth()
	login = cmp.Or(login, "admin")
	return &pluginv2.PluginContext{
		OrgId:                      ds.OrgID,
		PluginId:                   ds.Type,
		User:                       &pluginv2.User{Login: login, Name: login, Role: "Admin"},
		DataSourceInstanceSettings: ds.settings,
	}
}

// forwardedHeaders are the ones that Grafana passes on with a query or a health check, under the names it gives them.
func forwardedHeaders(r *http.Request, ds *source) map[string]string {
	headers := map[string]string{}
	forward := func(prefix string, names ...string) {
		for _, name := range names {
			if value := r.Header.Get(name); value != "" {
				headers[prefix+name] = value
			}
		}
	}
	forward("", "FromAlert", "X-Cache-Skip")
	forward("http_", "X-Dashboard-Uid", "X-Dashboard-Title", "X-Panel-Id", "X-Panel-Title", "X-Panel-Plugin-Id",
		"X-Datasource-Uid", "X-Query-Group-Id", "X-Grafana-Org-Id", "X-Grafana-User", "X-Rule-Uid")
	// Grafana takes these two from the user's OAuth session.
	if ds.JSONData["oauthPassThru"] == true {
		forward("", "Authorization", "X-ID-Token")
	}
	return headers
}

func (h *host) health(w http.ResponseWriter, r *http.Request) error {
	ds, notFound := h.sources.find(r, r.PathValue("uid"))
	conn, err := h.plugin.connection()
	if err := cmp.Or(notFound, err); err != nil {
		return err
	}
	request := &pluginv2.CheckHealthRequest{PluginContext: pluginContext(r, ds), Headers: forwardedHeaders(r, ds)}
	result, err := pluginv2.NewDiagnosticsClient(conn).CheckHealth(r.Context(), request)
	if err != nil {
		return err
	}
	body := object{"status": result.Status.String(), "message": result.Message}
	if len(result.JsonDetails) > 0 {
		var details object
		if err := json.Unmarshal(result.JsonDetails, &details); err != nil {
			return err
		}
		body["details"] = details
	}
	if result.Status != pluginv2.CheckHealthResponse_OK {
		return reply(w, http.StatusBadRequest, body)
	}
	return reply(w, http.StatusOK, body)
}

func (h *host) resource(w http.ResponseWriter, r *http.Request) error {
	ds, notFound := h.sources.find(r, r.PathValue("uid"))
	body, unread := io.ReadAll(r.Body)
	conn, err := h.plugin.connection()
	if err := cmp.Or(notFound, unread, err); err != nil {
		return err
	}
	request := &pluginv2.CallResourceRequest{
		PluginContext: pluginContext(r, ds),
		Method:        r.Method,
		Path:          r.PathValue("path"),
		Url:           strings.TrimSuffix(r.PathValue("path")+"?"+r.URL.RawQuery, "?"),
		Headers:       map[string]*pluginv2.StringList{},
		Body:          body,
	}
	r.Header.Del("Cookie")
	if ds.JSONData["oauthPassThru"] != true {
		r.Header.Del("Authorization")
	}
	for name, values := range r.Header {
		request.Headers[name] = &pluginv2.StringList{Values: values}
	}
	stream, err := pluginv2.NewResourceClient(conn).CallResource(r.Context(), request)
	if err != nil {
		return err
	}
	part, err := stream.Recv()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	for name, list := range part.Headers {
		w.Header()[http.CanonicalHeaderKey(name)] = list.Values
	}
	w.WriteHeader(int(part.Code))
	for err == nil {
		if _, err = w.Write(part.Body); err == nil {
			part, err = stream.Recv()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (h *host) metrics(w http.ResponseWriter, r *http.Request) error {
	conn, err := h.plugin.connection()
	if err != nil {
		return err
	}
	request := &pluginv2.CollectMetricsRequest{PluginContext: &pluginv2.PluginContext{PluginId: r.PathValue("id")}}
	result, err := pluginv2.NewDiagnosticsClient(conn).CollectMetrics(r.Context(), request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain")
	_, err = w.Write(result.GetMetrics().GetPrometheus())
	return err
}
