import { defineScalar } from "plimsoll";

interface Config {
  hot_above: number;
}

export default defineScalar<[celsius: number | null], Config>({
  parameters: ["number"],
  evaluate(celsius) {
    if (celsius === null) return null;
    return celsius > this.config.hot_above ? "hot" : "mild";
  },
});
