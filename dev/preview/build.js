// Builds the preview page into .build/preview/, or into the folder given.
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

const out = process.argv[2] ?? '.build/preview';
await rm(out, { recursive: true, force: true });

/**
 * The scenes library probes for exports that only some versions of `@grafana/runtime` have. esbuild refuses a missing
 * export of an ES module, so the probing code sees the same module through CommonJS.
 * @type {import('esbuild').Plugin}
 */
const optionalExports = {
  name: 'optional-exports',
  setup(bundler) {
    const namespace = 'optional-exports';
    const resolveDir = process.cwd();
    bundler.onResolve({ filter: /^@grafana\/runtime/ }, ({ path, importer, namespace: from }) => {
      if (from === namespace) {
        return bundler.resolve(path, { kind: 'import-statement', resolveDir });
      }
      return importer.includes('plugin-compat') ? { path, namespace } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: `module.exports = require('${path}')` }));
  },
};

await build({
  plugins: [optionalExports],
  entryPoints: {
    main: 'dev/preview/main.tsx',
    'editor.worker': 'monaco-editor/esm/vs/editor/editor.worker.js',
  },
  outdir: `${out}/assets`,
  bundle: true,
  minify: true,
  format: 'esm',
  splitting: true,
  target: 'es2022',
  loader: { '.ttf': 'file', '.woff': 'file', '.woff2': 'file', '.svg': 'file' },
  define: { 'process.env.NODE_ENV': '"production"', 'process.env': '{}', global: 'globalThis' },
  logLevel: 'error',
});

await cp('dev/preview/index.html', `${out}/index.html`);
const icons = `${out}/assets/build/img/icons`;
await cp('node_modules/@grafana/ui/dist/public/img/icons', icons, { recursive: true });
// The package lacks two icons that its own components use.
const right = await readFile(`${icons}/unicons/angle-double-right.svg`, 'utf8');
await writeFile(
  `${icons}/unicons/angle-double-left.svg`,
  right.replaceAll('<path', '<path transform="rotate(180 12 12)"'),
);
await cp(`${icons}/unicons/sync.svg`, `${icons}/unicons/spinner.svg`);
// Where Grafana's global styles look for their fonts.
const fonts = {
  'inter/Inter-Regular': 'inter/files/inter-latin-400-normal',
  'inter/Inter-Medium': 'inter/files/inter-latin-500-normal',
  'inter/Inter-Italic': 'inter/files/inter-latin-400-italic',
  'roboto/L0xTDF4xlVMF-BfR8bXMIhJHg45mwgGEFl0_3vrtSM1J-gEPT5Ese6hmHSh0mQ':
    'roboto-mono/files/roboto-mono-latin-400-normal',
};
for (const [name, source] of Object.entries(fonts)) {
  await cp(`node_modules/@fontsource/${source}.woff2`, `${out}/assets/fonts/${name}.woff2`);
}
