import { CodeEditor, type Monaco, type MonacoEditor } from '@grafana/ui';
import { useEffect, useRef, useState } from 'react';
import type { Api } from '../api';
import { registerCompletion } from './completion';

const HEIGHT = { min: 120, max: 480 };

interface Props {
  api: Api;
  sql: string;
  onChange: (sql: string) => void;
  /** Called on Ctrl+Enter and Ctrl+S, after `onChange`. */
  onRun?: () => void;
}

export function SqlEditor({ api, sql, onChange, onRun }: Props) {
  const [mounted, setMounted] = useState<{ editor: MonacoEditor; monaco: Monaco }>();
  const [height, setHeight] = useState(HEIGHT.min);
  const commit = (text: string) => text !== sql && onChange(text);
  const run = (text: string) => {
    commit(text);
    onRun?.();
  };
  const latestRun = useRef(run);
  useEffect(() => {
    latestRun.current = run;
  });

  useEffect(() => {
    if (!mounted) {
      return undefined;
    }
    const { editor, monaco } = mounted;
    const registered = [
      registerCompletion(monaco, editor.getModel(), api),
      editor.addAction({
        id: 'run-query',
        label: 'Run query',
        keybindings: [monaco.KeyMod.CtrlCmd | monaco.KeyCode.Enter, monaco.KeyMod.Shift | monaco.KeyCode.Enter],
        run: () => latestRun.current(editor.getValue()),
      }),
    ];
    return () => registered.forEach((registration) => registration.dispose());
  }, [mounted, api]);

  return (
    <CodeEditor
      language="sql"
      value={sql}
      height={height}
      showLineNumbers
      showMiniMap={false}
      monacoOptions={{ scrollBeyondLastLine: false, wordWrap: 'on', ariaLabel: 'SQL' }}
      onBlur={commit}
      onSave={run}
      onEditorDidMount={(editor, monaco) => {
        const fit = () => setHeight(Math.min(Math.max(editor.getContentHeight(), HEIGHT.min), HEIGHT.max));
        editor.onDidContentSizeChange(fit);
        fit();
        setMounted({ editor, monaco });
      }}
    />
  );
}
