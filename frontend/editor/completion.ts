import type { Monaco, monacoTypes } from '@grafana/ui';
import type { Api } from '../api';
import { resolveName, variableReferences } from '../variables';

interface Suggestion {
  label: string;
  kind: 'Module' | 'Struct' | 'Field' | 'Function' | 'Variable';
  insertText: string;
  detail?: string;
  documentation?: string;
}

const NAME = '(`[^`]+`|"[^"]+"|[\\w${}]+)';
const TABLES = new RegExp(`\\b(?:FROM|JOIN)\\s+(?:${NAME}\\.)?${NAME}`, 'gi');
const AT_TABLE = new RegExp(`\\b(?:FROM|JOIN)\\s+(?:${NAME}\\.)?\\w*$`, 'i');

const unquote = (name: string) => resolveName(name.replace(/^[`"]|[`"]$/g, ''));
const quote = (name: string) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replace(/[`\\]/g, '\\$&')}\``);
const describe = (what: string, accelerated: boolean) => (accelerated ? `accelerated · ${what}` : what);

/** Completes tables, columns, macros and variables in one editor. */
export function registerCompletion(monaco: Monaco, own: monacoTypes.editor.ITextModel | null, api: Api) {
  return monaco.languages.registerCompletionItemProvider('sql', {
    triggerCharacters: ['$', '.'],
    async provideCompletionItems(model, position) {
      if (model !== own) {
        return undefined;
      }
      const sql = model.getValue();
      const before = sql.slice(0, model.getOffsetAt(position));
      const word = /\$?\w*$/.exec(before)?.[0] ?? '';
      const { lineNumber, column } = position;
      const range = new monaco.Range(lineNumber, column - word.length, lineNumber, column);
      const found = await Promise.allSettled(sources(api, sql, before, word));
      const suggestions = found.flatMap((source) => (source.status === 'fulfilled' ? source.value : []));
      return {
        suggestions: suggestions.map((suggestion, rank) => ({
          ...suggestion,
          range,
          sortText: String(rank).padStart(6, '0'),
          kind: monaco.languages.CompletionItemKind[suggestion.kind],
          ...(suggestion.kind === 'Function' && {
            insertTextRules: monaco.languages.CompletionItemInsertTextRule.InsertAsSnippet,
          }),
        })),
      };
    },
  });
}

function sources(api: Api, sql: string, before: string, word: string): Array<Promise<Suggestion[]>> {
  if (word.startsWith('$')) {
    const variables = variableReferences().map((label): Suggestion => ({ label, kind: 'Variable', insertText: label }));
    return [Promise.resolve(variables), macros(api)];
  }
  const atTable = AT_TABLE.exec(before);
  if (atTable) {
    return atTable[1] ? [tables(api, unquote(atTable[1]))] : [tables(api), databases(api)];
  }
  const read = new Map(
    [...sql.matchAll(TABLES)].map(([, database, table]) => [`${database}.${table}`, [database, table]]),
  );
  return [...read.values()].map(([database, table]) => columns(api, database && unquote(database), unquote(table)));
}

async function databases(api: Api): Promise<Suggestion[]> {
  const { databases } = await api.databases();
  return databases.map((label) => ({ label, kind: 'Module', insertText: quote(label), detail: 'database' }));
}

async function tables(api: Api, database?: string): Promise<Suggestion[]> {
  const { tables } = await api.tables(database);
  return tables.map(({ name, engine, accelerated, rollup }) => ({
    label: name,
    kind: 'Struct',
    insertText: quote(name),
    detail: describe(rollup ? 'rollup' : engine, accelerated),
  }));
}

async function columns(api: Api, database: string | undefined, table: string): Promise<Suggestion[]> {
  const { columns } = await api.columns(database, table);
  return columns.map(({ name, type, accelerated }) => ({
    label: name,
    kind: 'Field',
    insertText: quote(name),
    detail: describe(type, accelerated),
  }));
}

async function macros(api: Api): Promise<Suggestion[]> {
  const { macros } = await api.macros();
  return macros.map(({ name, arguments: names, description }) => {
    const call = (parts: string[]) => (parts.length > 0 ? `(${parts.join(', ')})` : '');
    const slots = names.map((argument, index) => `\${${index + 1}:${argument.replace(/[$}\\]/g, '\\$&')}}`);
    return {
      label: name,
      kind: 'Function',
      insertText: `\\${name}${call(slots)}`,
      detail: call(names),
      documentation: description,
    };
  });
}
