package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/grafana/grafana-plugin-sdk-go/backend/grpcplugin"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// backendPlugin is the plugin's process, which the next call starts again if it has died.
type backendPlugin struct {
	binary, assets string
	logger         hclog.Logger

	mutex   sync.Mutex
	process *plugin.Client
	conn    *grpc.ClientConn
}

func startPlugin(path, assets, logLevel string) (*backendPlugin, error) {
	logger := hclog.New(&hclog.LoggerOptions{Name: "plugin", Level: hclog.LevelFromString(logLevel)})
	binary, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(binary); err == nil && info.IsDir() {
		var manifest struct{ Executable string }
		if err := readJSON(filepath.Join(path, "plugin.json"), &manifest); err != nil {
			return nil, err
		}
		assets = path
		binary = filepath.Join(binary, fmt.Sprintf("%s_%s_%s", manifest.Executable, runtime.GOOS, runtime.GOARCH))
	}
	started := &backendPlugin{binary: binary, assets: assets, logger: logger}
	_, err = started.connection()
	return started, err
}

func (p *backendPlugin) connection() (*grpc.ClientConn, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.conn != nil && !p.process.Exited() {
		return p.conn, nil
	}
	if p.process != nil {
		p.process.Kill()
	}
	p.conn = nil
	p.process = plugin.NewClient(&plugin.ClientConfig{
		Cmd: exec.Command(p.binary),
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion:  grpcplugin.ProtocolVersion,
			MagicCookieKey:   grpcplugin.MagicCookieKey,
			MagicCookieValue: grpcplugin.MagicCookieValue,
		},
		VersionedPlugins: map[int]plugin.PluginSet{grpcplugin.ProtocolVersion: {"data": &grpcplugin.DataGRPCPlugin{}}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCDialOptions:  []grpc.DialOption{grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))},
		Logger:           p.logger,
	})
	client, err := p.process.Client()
	if err == nil {
		err = client.Ping()
	}
	if err != nil {
		p.process.Kill()
		return nil, fmt.Errorf("starting %s: %w", p.binary, err)
	}
	p.conn = client.(*plugin.GRPCClient).Conn
	return p.conn, nil
}

// stop keeps the mutex, so that no late request starts the plugin again.
func (p *backendPlugin) stop() {
	p.mutex.Lock()
	p.process.Kill()
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
