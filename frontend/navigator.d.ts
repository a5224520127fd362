// What Chromium adds to `navigator`, and the web-vitals snippet reads.
interface Navigator {
  readonly connection?: { effectiveType?: string };
  readonly deviceMemory?: number;
}
