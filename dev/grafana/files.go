package main

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// dashboards reads the folder on each call, so that an edit shows on reload.
func (h *host) dashboards() ([]object, error) {
	paths, _ := filepath.Glob(filepath.Join(h.provisioning, "dashboards", "*.json"))
	dashboards := make([]object, len(paths))
	for i, path := range paths {
		if err := readJSON(path, &dashboards[i]); err != nil {
			return nil, refusal{http.StatusInternalServerError, err.Error()}
		}
	}
	return dashboards, nil
}

func (h *host) search(w http.ResponseWriter, _ *http.Request) error {
	dashboards, err := h.dashboards()
	if err != nil {
		return err
	}
	hits := []object{}
	for _, each := range dashboards {
		uid, _ := each["uid"].(string)
		hits = append(hits, object{"uid": uid, "title": each["title"], "tags": each["tags"], "type": "dash-db", "url": "/d/" + uid})
	}
	return reply(w, http.StatusOK, hits)
}

func (h *host) dashboard(w http.ResponseWriter, r *http.Request) error {
	dashboards, err := h.dashboards()
	if err != nil {
		return err
	}
	for _, each := range dashboards {
		if uid := r.PathValue("uid"); each["uid"] == uid {
			return reply(w, http.StatusOK, object{"dashboard": each, "meta": object{"provisioned": true, "url": "/d/" + uid}})
		}
	}
	return refusal{http.StatusNotFound, "Dashboard not found"}
}

func (h *host) asset(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, os.DirFS(h.plugin.assets), r.PathValue("path"))
	return nil
}

// singlePage serves a folder, and its index.html for the paths that the page routes by itself.
func singlePage(folder string) http.HandlerFunc {
	files := os.DirFS(folder)
	return func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
			name = "index.html"
		}
		w.Header().Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, files, name)
	}
}
