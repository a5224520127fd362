package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/grafana/dataplane/sdata/numeric"
	"github.com/grafana/dataplane/sdata/reader"
	"github.com/grafana/dataplane/sdata/timeseries"
	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
)

const (
	expressionSource     = "__expr__"
	defaultIntervalMs    = 1000
	defaultMaxDataPoints = 43200
)

// evaluate runs the queries of an alert rule, and answers with the series or numbers that its expressions would be
// given, one a frame. The expressions themselves are Grafana's code, and are left out.
func (h *host) evaluate(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Now  time.Time
		Data []struct {
			RefID, DatasourceUID string
			RelativeTimeRange    struct{ From, To time.Duration }
			Model                json.RawMessage
		}
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	if body.Now.IsZero() {
		body.Now = time.Now()
	}
	r.Header.Set("FromAlert", "true")
	r.Header.Set("X-Cache-Skip", "true")
	results := backend.NewQueryDataResponse()
	for _, each := range body.Data {
		if each.DatasourceUID == expressionSource {
			continue
		}
		from := body.Now.Add(-each.RelativeTimeRange.From * time.Second)
		to := body.Now.Add(-each.RelativeTimeRange.To * time.Second)
		_, query, err := readQuery(each.Model, from, to, defaultIntervalMs, defaultMaxDataPoints)
		if err != nil {
			return err
		}
		query.RefId = each.RefID
		responses, err := h.queryData(r, each.DatasourceUID, []*pluginv2.DataQuery{query})
		if err != nil {
			return err
		}
		response := responses[each.RefID]
		if response.Error == nil {
			response.Frames, response.Error = readDataplane(response.Frames)
		}
		if response.Error != nil {
			response.Status = backend.StatusInternal
		}
		results.Responses[each.RefID] = response
	}
	return replyFrames(w, http.StatusOK, results)
}

// readDataplane keeps the first frame's metadata, so that a test can see how the query was answered.
func readDataplane(frames data.Frames) (data.Frames, error) {
	read, err := readMetrics(frames)
	if err != nil {
		return nil, fmt.Errorf("the frames do not follow the data plane contract: %w", err)
	}
	seen := map[data.Fingerprint]bool{}
	for _, frame := range read {
		labels := frame.Fields[len(frame.Fields)-1].Labels
		if seen[labels.Fingerprint()] {
			return nil, fmt.Errorf("a rule cannot tell apart two series with the labels {%s}", labels)
		}
		seen[labels.Fingerprint()] = true
	}
	if len(read) == 0 {
		read = data.Frames{data.NewFrame("no data")}
	}
	read[0].Meta = frames[0].Meta
	return read, nil
}

func readMetrics(frames data.Frames) (read data.Frames, err error) {
	kind, err := reader.CanReadBasedOnMeta(frames)
	if err != nil {
		return nil, err
	}
	switch kind.Kind() {
	case data.KindTimeSeries:
		series, err := timeseries.CollectionReaderFromFrames(frames)
		if err != nil {
			return nil, err
		}
		collection, err := series.GetCollection(true)
		for _, ref := range collection.Refs {
			read = append(read, data.NewFrame("", ref.TimeField, ref.ValueField))
		}
		return read, errors.Join(err, collection.Warning)
	case data.KindNumeric:
		numbers, err := numeric.CollectionReaderFromFrames(frames)
		if err != nil {
			return nil, err
		}
		collection, err := numbers.GetCollection(false)
		for _, ref := range collection.Refs {
			read = append(read, data.NewFrame("", ref.ValueField))
		}
		return read, errors.Join(err, collection.Warning)
	}
	return nil, fmt.Errorf("expressions cannot read frames of type %s", kind)
}
