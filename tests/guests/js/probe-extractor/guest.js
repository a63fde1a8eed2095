// The timestamp is `ts`. The punctuated watermark is `wm`, and the periodic one is the highest
// timestamp less `config.lag`.

import { defineExtractor } from "plimsoll";

export default defineExtractor({
  recordFields: ["ts", "wm"],

  open({ lag = 0 }) {
    if (!Number.isInteger(lag)) throw new TypeError("`lag` is not a whole number");
    return { lag };
  },

  timestamp({ ts }) {
    if (!Number.isInteger(ts)) throw new TypeError("`ts` is not a whole number");
    return ts;
  },

  watermarkAfter: ({ wm }) => wm,

  watermark({ highestMs }) {
    return highestMs === null ? null : highestMs - this.config.lag;
  },
});
