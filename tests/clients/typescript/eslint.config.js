import typescript from "typescript-eslint";

export default [
  { ignores: ["build", "generated", "eslint.config.js"] },
  ...typescript.configs.strictTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } } },
];
