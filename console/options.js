// The host's messages name the command's flags. On the page, those are the controls of a form.

/** @type {Record<string, string>} */
export const OPTIONS = {
  "--fresh": "Start fresh",
  "--reset-watermarks": "Reset watermarks",
  "--allow-repeats": "Allow repeats",
  "--drop-state": "Drop the state of",
  "--skip-record": "Skip the record that failed it",
};

/** What is in backticks, and a line that quotes a record, is the user's own text. */
const FLAGS = new RegExp(`^ *record: .*|\`[^\`]*\`|(${Object.keys(OPTIONS).join("|")})\\b`, "gm");

/** @param {string} text */
export const withOptions = (text) =>
  text.replace(FLAGS, (whole, flag) => (flag ? `“${OPTIONS[flag]}”` : whole));

/** @param {string} text */
export const namesOption = (text) => withOptions(text) !== text;
