import { defineScalar } from "plimsoll";

export default defineScalar({
  parameters: ["number"],
  evaluate(celsius) {
    if (celsius === null) return null;
    return celsius > this.config.hot_above ? "hot" : "mild";
  },
});
