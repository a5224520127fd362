import { type BackendSrv, type BackendSrvRequest, type FetchResponse } from '@grafana/runtime';
import { lastValueFrom } from 'rxjs';
import { fromFetch } from 'rxjs/fetch';

/** Unsubscribing aborts the request, which cancels its query. */
function send<T>(request: BackendSrvRequest) {
  const { url, method = 'GET', data, headers } = request;
  return fromFetch(url, {
    method,
    headers: { 'Content-Type': 'application/json', ...headers },
    body: data === undefined ? undefined : JSON.stringify(data),
    selector: async (response) => {
      const { status, statusText, ok } = response;
      const answer = { status, statusText, ok, url, config: request, data: await response.json() };
      if (!ok) {
        throw answer;
      }
      return answer as FetchResponse<T>;
    },
  });
}

const verb =
  (method: string) =>
  async <T>(url: string, data?: unknown) =>
    (await lastValueFrom(send<T>({ url, method, data }))).data;

export const backend = {
  fetch: send,
  get: verb('GET'),
  post: verb('POST'),
  put: verb('PUT'),
  delete: verb('DELETE'),
} satisfies Partial<BackendSrv>;
