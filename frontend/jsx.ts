// What JSX compiles to; see build.js.
export { createElement, Fragment } from 'react';
