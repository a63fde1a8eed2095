export {
  defineAggregate,
  defineCoProcess,
  defineExtractor,
  defineMap,
  defineProcess,
  defineScalar,
  defineSource,
  defineWindow,
} from "./define.js";
export { ListState, MapState, ValueState } from "./state.js";
export { END_OF_TIME } from "./time.js";
