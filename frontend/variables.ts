// The browser only looks values up. The backend writes them into the SQL, where it knows what needs quoting.
import type { ScopedVars } from '@grafana/data';
import { getTemplateSrv } from '@grafana/runtime';
import type { Variables } from './types';

/** `$name`, `[[name:format]]` and `${name.path:format}`. */
const REFERENCE = /\$(\w+)|\[\[(\w+?)(?::(\w+))?\]\]|\$\{(\w+(?:\.[^:^}]+)?)(?::([^}]+))?\}/g;
const KNOWN_TO_BACKEND = /^__(from|to|interval|interval_ms|range|range_s|range_ms|rate_interval)$/;
const ALL = '$__all';

/** The current value of every variable that `text` mentions. */
export function lookUpVariables(text: string, scopedVars: ScopedVars): Variables {
  const variables: Variables = {};
  for (const match of text.matchAll(REFERENCE)) {
    const name = match[1] ?? match[2] ?? match[4];
    const format = match[3] ?? match[5];
    const value = valueOf(name, scopedVars);
    if (value === undefined) {
      continue;
    }
    if (!KNOWN_TO_BACKEND.test(name)) {
      variables[name] = { value, all: isSetToAll(name, scopedVars) };
    }
    if (format) {
      variables[`${name}:${format}`] = { value: getTemplateSrv().replace(match[0], scopedVars) };
    }
  }
  return variables;
}

/** A variable's value before any formatting, or undefined if there is no such variable. */
export function valueOf(name: string, scopedVars?: ScopedVars): string | string[] | undefined {
  const reference = `\${${name}}`;
  const seen: Array<string | string[]> = [];
  const text = getTemplateSrv().replace(reference, scopedVars, (value: unknown) => {
    seen.push(Array.isArray(value) ? value.map(String) : String(value));
    return '';
  });
  // A custom "All" value does not pass through the formatter.
  return seen[0] ?? (text === reference ? undefined : text);
}

function isSetToAll(name: string, scopedVars: ScopedVars): boolean {
  const variable = getTemplateSrv()
    .getVariables()
    .find((candidate) => candidate.name === name);
  const current = variable && 'current' in variable ? variable.current?.value : undefined;
  if (![current].flat().includes(ALL)) {
    return false;
  }
  // A repeated panel or row pins the variable to one of its values, through `scopedVars` or through its place in the
  // scene. Either way, its text no longer reads as the dashboard's does.
  const text = (scope?: ScopedVars) => getTemplateSrv().replace(`\${${name}:text}`, scope);
  return !scopedVars[name] && text(scopedVars) === text();
}

/** The dashboard's variables as a query would spell them. */
export function variableReferences(): string[] {
  return getTemplateSrv()
    .getVariables()
    .filter(({ type }) => type !== 'adhoc' && type !== 'datasource')
    .map(({ name }) => `$${name}`);
}

/** A database or table name, with any variables in it filled in. */
export function resolveName<T extends string | undefined>(name: T): T {
  return (name && getTemplateSrv().replace(name)) as T;
}
