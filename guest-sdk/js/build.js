// `node build.js PRODUCT TOOLS ENTRY WIT OUTPUT`. A `component` is an author's module, bundled with
// the SDK. A `script` is the module alone, for the SDK's `load`, and is empty if it cannot be given so.
// `plimsoll build` runs this, with esbuild and componentize-qjs installed in TOOLS.

import { writeFile } from "node:fs/promises";
import { createRequire, SourceMap } from "node:module";
import path from "node:path";

import { ownFrames } from "./src/traceback.js";

const isScript = process.argv[2] === "script";
const [tools, entry, witPath, output] = process.argv.slice(3).map((each) => path.resolve(each));
const sdk = path.dirname(path.resolve(process.argv[1]));
const require = createRequire(path.join(tools, "package.json"));

/** @returns {Promise<{ text: string }[]>} The source map, and the bundle. */
async function bundle() {
  const whole = {
    entryPoints: [path.join(sdk, "src/component.js")],
    alias: { "plimsoll-guest": entry, plimsoll: path.join(sdk, "src/index.js") },
    external: ["plimsoll:*"],
    format: "esm",
    logLevel: "warning",
  };
  const alone = { entryPoints: [entry], external: ["plimsoll"], format: "cjs", logLevel: "silent" };
  const built = await require("esbuild").build({
    ...(isScript ? alone : whole),
    bundle: true,
    platform: "browser",
    outfile: "bundle.js",
    sourcemap: "external",
    write: false,
  });
  return built.outputFiles;
}

/**
 * For each line of the bundle, where the author or one of their packages wrote it.
 * @param {string} code
 * @param {SourceMap} map
 * @returns {string[]}
 */
function placesOf(code, map) {
  return code.split("\n").map((text, line) => {
    const found = map.findEntry(line, text.search(/\S|$/));
    const isAuthors =
      "generatedLine" in found &&
      found.generatedLine === line &&
      !path.resolve(found.originalSource).startsWith(sdk + path.sep);
    return isAuthors ? `${found.originalSource}:${found.originalLine + 1}` : "";
  });
}

// esbuild has printed its own errors, or for a script the whole build will.
const [map, { text: code }] = await bundle().catch(async (error) => {
  if (!error.errors) throw error;
  if (isScript) await writeFile(output, "");
  process.exit(isScript ? 0 : 1);
});
const places = placesOf(code, new SourceMap(JSON.parse(map.text)));
if (isScript) {
  await writeFile(output, JSON.stringify({ code, places }));
  process.exit(0);
}
const jsSource = `${code}\nglobalThis.plimsollPlaces = ${JSON.stringify(places)};\n`;
try {
  const options = { witPath, world: "text-sdk", jsSource, sync: true };
  await writeFile(output, (await require("componentize-qjs").componentize(options)).component);
} catch (error) {
  const text = error instanceof Error ? error.message : String(error);
  const cause = text.replace(/^[^]*module evaluation: /, "").replace(/\n\s+at .*/g, "");
  console.error([cause.trim(), ...ownFrames(text, places)].join("\n"));
  process.exit(1);
}
