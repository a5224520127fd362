import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default typescript.config(
  { ignores: ['target', 'dist', '.build'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { files: ['**/*.ts', '**/*.tsx'], ...reactHooks.configs.flat.recommended },
  { languageOptions: { globals: { ...globals.browser, ...globals.node } } },
);
