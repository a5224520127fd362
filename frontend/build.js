// Builds the plugin's browser side into dist/, beside whatever backend binaries are there.
import { cp, readFile, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

// Grafana hands these to a plugin. Grafana 12.0 has no `react/jsx-runtime` to hand over, and a bundled one would tie
// the module to one version of React, so JSX compiles to `createElement`.
const provided = ['@emotion/css', '@grafana/data', '@grafana/runtime', '@grafana/ui', 'react', 'rxjs'];

await build({
  entryPoints: ['frontend/module.ts'],
  outfile: 'dist/module.js',
  bundle: true,
  minify: true,
  sourcemap: true,
  target: 'es2022',
  format: 'cjs',
  external: provided,
  tsconfigRaw: { compilerOptions: { jsx: 'react', useDefineForClassFields: false } },
  inject: ['frontend/jsx.ts'],
  jsxFactory: 'createElement',
  jsxFragment: 'Fragment',
  banner: {
    js:
      `define(${JSON.stringify(provided)},function(...provided){` +
      `const module={exports:{}},require=(name)=>provided[${JSON.stringify(provided)}.indexOf(name)];`,
  },
  footer: { js: 'return module.exports});' },
});

const { version } = JSON.parse(await readFile('package.json', 'utf8'));
const manifest = JSON.parse(await readFile('plugin.json', 'utf8'));
Object.assign(manifest.info, { version, updated: new Date().toISOString().slice(0, 10) });
await writeFile('dist/plugin.json', JSON.stringify(manifest, null, 2));
await cp('frontend/img', 'dist/img', { recursive: true });
for (const { path } of manifest.includes) {
  await cp(`provisioning/${path}`, `dist/${path}`);
}
