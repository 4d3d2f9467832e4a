import js from '@eslint/js';
import typescript from 'typescript-eslint';

const MARKUP = '/^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/';

export default [
  js.configs.recommended,
  ...typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: 'error',
      'no-restricted-syntax': [
        'error',
        { selector: `[name=${MARKUP}]`, message: 'Text from pages must never become markup.' },
      ],
    },
  },
];
