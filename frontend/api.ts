import { getBackendSrv } from '@grafana/runtime';
import { lastValueFrom } from 'rxjs';
import type { Advice, Check, Macro, Rollup, Run, Suggest, Table, TableChoices } from './types';

/** Completion asks for the schema on every word. */
const REMEMBER_MS = 15_000;

/** The backend's resource routes. */
export class Api {
  private readonly remembered = new Map<string, Promise<unknown>>();

  constructor(private readonly uid: string) {}

  databases(): Promise<{ default: string; databases: string[] }> {
    return this.remember('databases');
  }

  tables(database?: string): Promise<{ tables: Table[] }> {
    return this.remember('tables', { database });
  }

  columns(database: string | undefined, table: string): Promise<TableChoices> {
    return this.remember('columns', { database, table });
  }

  macros(): Promise<{ macros: Macro[] }> {
    return this.remember('macros');
  }

  rollups(): Promise<{ rollups: Rollup[] }> {
    return this.call('rollups');
  }

  sql(run: Run): Promise<{ sql: string }> {
    return this.call('sql', run);
  }

  check(run: Run): Promise<Check> {
    return this.call('check', run);
  }

  advice(run: Run): Promise<Advice> {
    return this.call('advice', run);
  }

  keys(from: Suggest): Promise<{ keys: Array<{ text: string; type: string; accelerated: boolean }> }> {
    return this.call('adhoc/keys', from);
  }

  values(key: string, from: Suggest): Promise<{ values: string[] }> {
    return this.call('adhoc/values', { ...from, key });
  }

  private remember<T>(route: string, params: Record<string, string | undefined> = {}): Promise<T> {
    const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
    const path = given.length > 0 ? `${route}?${new URLSearchParams(given)}` : route;
    if (!this.remembered.has(path)) {
      const forget = () => this.remembered.delete(path);
      const answer = this.call(path);
      answer.then(() => setTimeout(forget, REMEMBER_MS), forget);
      this.remembered.set(path, answer);
    }
    return this.remembered.get(path) as Promise<T>;
  }

  private async call<T>(path: string, data?: object): Promise<T> {
    const response = getBackendSrv().fetch<T>({
      url: `/api/datasources/uid/${this.uid}/resources/${path}`,
      method: data ? 'POST' : 'GET',
      data,
      // Callers show the outcome in place, not as a toast.
      showErrorAlert: false,
      showSuccessAlert: false,
      hideFromInspector: true,
    });
    return (await lastValueFrom(response)).data;
  }
}
