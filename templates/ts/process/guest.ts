import { defineProcess, ValueState } from "plimsoll";

interface Reading {
  at: string;
}

interface Config {
  after_seconds: number;
}

const deadline = new ValueState<number>("deadline");

export default defineProcess<Reading, Config>({
  recordFields: ["at"],

  onRecord(reading, context) {
    const before = deadline.get();
    const after = Date.parse(reading.at) + this.config.after_seconds * 1000;
    if (before !== undefined) {
      if (before >= after) return;
      context.deleteTimer(before);
    }
    context.registerTimer(after);
    deadline.set(after);
  },

  onTimer(timer, context) {
    deadline.clear();
    if (!timer.inputEnded) context.emit({ sensor: context.key, silent_at: timer.time });
  },
});
