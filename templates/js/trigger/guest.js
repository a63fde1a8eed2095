import { defineTrigger } from "plimsoll";

export default defineTrigger({
  onRecord(reading, _time, window) {
    window.registerTimer(window.lastInstantMs);
    return reading.celsius > 40 ? "fire" : "continue";
  },
  onTimer: (timer, window) => (timer.timeMs === window.lastInstantMs ? "fire" : "continue"),
});
