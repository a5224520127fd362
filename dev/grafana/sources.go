package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"gopkg.in/yaml.v3"
)

// source is a data source. One that is in the store is never changed, only replaced.
type source struct {
	ID               int64           `json:"id"`
	UID              string          `json:"uid"`
	OrgID            int64           `json:"orgId" yaml:"orgId"`
	Name             string          `json:"name"`
	Type             string          `json:"type"`
	Access           string          `json:"access"`
	URL              string          `json:"url"`
	IsDefault        bool            `json:"isDefault" yaml:"isDefault"`
	JSONData         object          `json:"jsonData" yaml:"jsonData"`
	SecureJSONFields map[string]bool `json:"secureJsonFields"`
	Version          int             `json:"version"`
	ReadOnly         bool            `json:"readOnly"`

	settings *pluginv2.DataSourceInstanceSettings
}

// submission is a data source as it is posted or provisioned, with its secrets.
type submission struct {
	Source         source            `yaml:",inline"`
	SecureJSONData map[string]string `yaml:"secureJsonData"`
	Editable       bool
}

func (s *submission) UnmarshalJSON(text []byte) error {
	secrets := struct{ SecureJSONData *map[string]string }{&s.SecureJSONData}
	return cmp.Or(json.Unmarshal(text, &s.Source), json.Unmarshal(text, &secrets))
}

type sourceKey struct {
	org int64
	uid string
}

type sourceStore struct {
	mutex  sync.Mutex
	byKey  map[sourceKey]*source
	lastID int64
}

func provisionSources(folder string) (*sourceStore, error) {
	store := &sourceStore{byKey: map[sourceKey]*source{}}
	paths, _ := filepath.Glob(filepath.Join(folder, "datasources", "*.y*ml"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var document yaml.Node
		var file struct{ Datasources []submission }
		if err = yaml.Unmarshal(text, &document); err == nil {
			interpolate(&document)
			err = document.Decode(&file)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, each := range file.Datasources {
			each.Source.OrgID, each.Source.ReadOnly = cmp.Or(each.Source.OrgID, 1), !each.Editable
			if _, err := store.save(each, nil); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return store, nil
}

// interpolate replaces $NAME and ${NAME} in strings by the environment's values, and $$ by $.
func interpolate(node *yaml.Node) {
	if node.Tag == "!!str" {
		node.Value = os.Expand(node.Value, func(name string) string {
			if name == "$" {
				return name
			}
			return os.Getenv(name)
		})
	}
	for _, child := range node.Content {
		interpolate(child)
	}
}

// save adds a data source, or replaces `previous` and keeps the secrets that were not sent again.
func (s *sourceStore) save(submitted submission, previous *source) (*source, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	saved, secrets := submitted.Source, map[string]string{}
	if previous == nil {
		s.lastID++
		saved.ID, saved.UID, saved.Version = s.lastID, cmp.Or(saved.UID, rand.Text()[:14]), 1
	} else {
		saved.ID, saved.UID, saved.Version = previous.ID, previous.UID, previous.Version+1
		maps.Copy(secrets, previous.settings.DecryptedSecureJsonData)
	}
	saved.Name = cmp.Or(saved.Name, fmt.Sprint(saved.Type, "-", saved.ID))
	for _, other := range s.byKey {
		if other.ID != saved.ID && other.OrgID == saved.OrgID && (other.UID == saved.UID || other.Name == saved.Name) {
			return nil, refusal{http.StatusConflict, "data source with the same name or uid already exists"}
		}
	}
	maps.Copy(secrets, submitted.SecureJSONData)
	saved.SecureJSONFields = map[string]bool{}
	for name, secret := range secrets {
		if secret != "" {
			saved.SecureJSONFields[name] = true
		}
	}
	if saved.JSONData == nil {
		saved.JSONData = object{}
	}
	jsonData, err := json.Marshal(saved.JSONData)
	if err != nil {
		return nil, err
	}
	saved.settings = &pluginv2.DataSourceInstanceSettings{
		Id: saved.ID, Uid: saved.UID, Name: saved.Name, Url: saved.URL, JsonData: jsonData,
		DecryptedSecureJsonData: secrets,
		// Grafana stores this in whole seconds.
		LastUpdatedMS: time.Now().Unix() * 1000,
	}
	s.byKey[sourceKey{saved.OrgID, saved.UID}] = &saved
	return &saved, nil
}

func orgOf(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.Header.Get("X-Grafana-Org-Id"), 10, 64)
	return cmp.Or(id, 1)
}

func (s *sourceStore) find(r *http.Request, uid string) (*source, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if found := s.byKey[sourceKey{orgOf(r), uid}]; found != nil {
		return found, nil
	}
	return nil, refusal{http.StatusNotFound, "Data source not found"}
}

func (s *sourceStore) findEditable(r *http.Request) (*source, error) {
	found, err := s.find(r, r.PathValue("uid"))
	if err == nil && found.ReadOnly {
		return nil, refusal{http.StatusForbidden, "Cannot change a read-only data source"}
	}
	return found, err
}

func (s *sourceStore) list(w http.ResponseWriter, r *http.Request) error {
	s.mutex.Lock()
	sources := slices.AppendSeq([]*source{}, maps.Values(s.byKey))
	s.mutex.Unlock()
	sources = slices.DeleteFunc(sources, func(each *source) bool { return each.OrgID != orgOf(r) })
	slices.SortFunc(sources, func(a, b *source) int { return cmp.Compare(a.Name, b.Name) })
	return reply(w, http.StatusOK, sources)
}

func (s *sourceStore) get(w http.ResponseWriter, r *http.Request) error {
	found, err := s.find(r, r.PathValue("uid"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, found)
}

func (s *sourceStore) create(w http.ResponseWriter, r *http.Request) error {
	return s.submit(w, r, nil, "Datasource added")
}

func (s *sourceStore) update(w http.ResponseWriter, r *http.Request) error {
	previous, err := s.findEditable(r)
	if err != nil {
		return err
	}
	return s.submit(w, r, previous, "Datasource updated")
}

func (s *sourceStore) submit(w http.ResponseWriter, r *http.Request, previous *source, message string) error {
	var submitted submission
	if err := decode(r, &submitted); err != nil {
		return err
	}
	submitted.Source.OrgID = orgOf(r)
	saved, err := s.save(submitted, previous)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, object{"datasource": saved, "id": saved.ID, "name": saved.Name, "message": message})
}

func (s *sourceStore) delete(w http.ResponseWriter, r *http.Request) error {
	found, err := s.findEditable(r)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	delete(s.byKey, sourceKey{found.OrgID, found.UID})
	s.mutex.Unlock()
	return reply(w, http.StatusOK, object{"id": found.ID, "message": "Data source deleted"})
}
