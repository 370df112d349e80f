// Plain JavaScript without recent syntax, because it must run on the versions that it rejects.
// CommonJS reads JSON on all of them, and the bundler inlines the manifest.
const { engines } = require("../package.json");

const requiredMajor = Number(engines.node.replace(">=", ""));

if (Number.parseInt(process.versions.node, 10) < requiredMajor) {
  console.error(
    `Headgate requires Node.js ${requiredMajor} or later, but found ${process.version} at ${process.execPath}.`,
  );
  process.exit(1);
}
