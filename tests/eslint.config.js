import js from '@eslint/js';
import globals from 'globals';

const SKIPS = '/^(skip|todo|only)$/';

export default [
  js.configs.recommended,
  {
    // Functions passed to page.evaluate run in the browser.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
    rules: {
      eqeqeq: 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-restricted-syntax': [
        'error',
        {
          selector: `CallExpression[callee.property.name=${SKIPS}], CallExpression[callee.name=/^(test|describe)$/] > ObjectExpression > Property[key.name=${SKIPS}]`,
          message:
            'A test that lacks something fails with the remedy; see tests/support/needs.mjs.',
        },
      ],
    },
  },
];
