import { onCLS, onFCP, onINP, onLCP, onTTFB } from 'web-vitals';

/**
 * Sends this page's web vitals to a Rollhouse collector when the page is hidden.
 *
 * @param {object} options
 * @param {string} options.url The collector's address, ending in /rum/collect.
 * @param {string} options.project The site's name on the dashboards.
 * @param {(path: string) => string} [options.route] Names a path's route, such as /product/:slug.
 */
export function reportWebVitals({ url, project, route = (path) => path }) {
  const loadedPath = location.pathname;
  const session = sessionId();
  const unsent = new Map();
  const sent = new Set();

  // A value can grow until the page is hidden. The collector keeps the first that it hears, so wait until then.
  for (const observe of [onCLS, onFCP, onINP, onLCP, onTTFB]) {
    observe(({ id, name, value, navigationURL }) => {
      const path = navigationURL ? new URL(navigationURL).pathname : loadedPath;
      if (!sent.has(id)) unsent.set(id, { id, name, value, page_path: route(path) });
      if (document.visibilityState === 'hidden') queueMicrotask(send);
    });
  }
  addEventListener('visibilitychange', () => document.visibilityState === 'hidden' && send());

  function send() {
    if (unsent.size === 0) return;
    const beacon = {
      project_id: project,
      session_id: session,
      device_tier: deviceTier(),
      network: navigator.connection?.effectiveType,
      metrics: [...unsent.values()],
    };
    if (!navigator.sendBeacon(url, JSON.stringify(beacon))) return;
    for (const id of unsent.keys()) sent.add(id);
    unsent.clear();
  }
}

/** Random, and forgotten when the tab closes. */
function sessionId() {
  const fresh = crypto.getRandomValues(new Uint32Array(2)).join('-');
  try {
    return (sessionStorage.rollhouseSession ??= fresh);
  } catch {
    return fresh;
  }
}

/** Only Chromium tells the memory. Other browsers blur the number of cores too, so they have no tier. */
function deviceTier() {
  const { deviceMemory: gigabytes, hardwareConcurrency: cores } = navigator;
  if (!gigabytes) return undefined;
  if (gigabytes <= 2 || cores <= 2) return 'low';
  return gigabytes >= 8 && cores >= 8 ? 'high' : 'mid';
}
