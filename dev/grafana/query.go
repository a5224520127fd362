package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/gtime"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	jsoniter "github.com/json-iterator/go"
)

// queryModel is what Grafana itself reads of a query.
type queryModel struct {
	RefID         string
	QueryType     string
	Datasource    struct{ UID string }
	IntervalMs    float64
	MaxDataPoints float64
}

func readQuery(text json.RawMessage, from, to time.Time, intervalMs, maxDataPoints float64) (queryModel, *pluginv2.DataQuery, error) {
	model := queryModel{RefID: "A", IntervalMs: intervalMs, MaxDataPoints: maxDataPoints}
	if err := json.Unmarshal(text, &model); err != nil {
		return model, nil, refusal{http.StatusBadRequest, "bad request data: " + err.Error()}
	}
	return model, &pluginv2.DataQuery{
		RefId:         model.RefID,
		QueryType:     model.QueryType,
		IntervalMS:    int64(model.IntervalMs),
		MaxDataPoints: int64(model.MaxDataPoints),
		TimeRange:     &pluginv2.TimeRange{FromEpochMS: from.UnixMilli(), ToEpochMS: to.UnixMilli()},
		Json:          text,
	}, nil
}

func (h *host) query(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		From, To string
		Queries  []json.RawMessage
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	if len(body.Queries) == 0 {
		return refusal{http.StatusBadRequest, "No queries found"}
	}
	timeRange := gtime.NewTimeRange(cmp.Or(body.From, "0"), cmp.Or(body.To, "0"))
	from, badFrom := timeRange.ParseFrom()
	to, badTo := timeRange.ParseTo(gtime.WithRoundUp())
	if err := cmp.Or(badFrom, badTo); err != nil {
		return refusal{http.StatusBadRequest, "bad time range: " + err.Error()}
	}
	bySource, seen := map[string][]*pluginv2.DataQuery{}, map[string]bool{}
	for _, text := range body.Queries {
		model, query, err := readQuery(text, from, to, 1000, 100)
		if err != nil {
			return err
		}
		if seen[model.RefID] {
			return refusal{http.StatusBadRequest, "Multiple queries using the same RefId is not allowed"}
		}
		seen[model.RefID] = true
		bySource[model.Datasource.UID] = append(bySource[model.Datasource.UID], query)
	}

	results, status := backend.NewQueryDataResponse(), http.StatusOK
	started := time.Now()
	for uid, queries := range bySource {
		responses, err := h.queryData(r, uid, queries)
		if err != nil {
			return err
		}
		maps.Copy(results.Responses, responses)
	}
	// For the benchmark: the wait for the plugin, apart from the time to write JSON.
	w.Header().Set("Server-Timing", fmt.Sprintf("plugin;dur=%.3f", time.Since(started).Seconds()*1000))
	for _, response := range results.Responses {
		if response.Error != nil && h.multiStatus {
			status = http.StatusMultiStatus
		} else if response.Error != nil {
			status = http.StatusBadRequest
		}
	}
	return replyFrames(w, status, results)
}

// queryData asks the plugin, and decodes its frames as Grafana does.
func (h *host) queryData(r *http.Request, uid string, queries []*pluginv2.DataQuery) (backend.Responses, error) {
	ds, notFound := h.sources.find(r, uid)
	conn, err := h.plugin.connection()
	if err := cmp.Or(notFound, err); err != nil {
		return nil, err
	}
	request := &pluginv2.QueryDataRequest{
		PluginContext: pluginContext(r, ds),
		Headers:       forwardedHeaders(r, ds),
		Queries:       queries,
	}
	encoded, err := pluginv2.NewDataClient(conn).QueryData(r.Context(), request)
	if err != nil {
		return nil, err
	}
	decoded, err := backend.FromProto().QueryDataResponse(encoded)
	if err != nil {
		return nil, err
	}
	return decoded.Responses, nil
}

// replyFrames uses jsoniter, as Grafana does: the SDK registers its frame encoders there.
func replyFrames(w http.ResponseWriter, status int, results *backend.QueryDataResponse) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return jsoniter.ConfigCompatibleWithStandardLibrary.NewEncoder(w).Encode(results)
}
