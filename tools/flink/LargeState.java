import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** `sql state`: the jobs of `make bench ONLY=state`, with their state in RocksDB. */
public final class LargeState {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration DAY = Duration.ofDays(1);

    public static final class Event {
        public String k;
        public long ts;
        public long v;
    }

    static final class Sum
        implements AggregateFunction<Event, Tuple2<Long, Long>, Tuple2<Long, Long>> {
        private static final long serialVersionUID = 1;

        @Override
        public Tuple2<Long, Long> createAccumulator() {
            return Tuple2.of(0L, 0L);
        }

        @Override
        public Tuple2<Long, Long> add(Event event, Tuple2<Long, Long> sum) {
            return Tuple2.of(sum.f0 + 1, sum.f1 + event.v);
        }

        @Override
        public Tuple2<Long, Long> getResult(Tuple2<Long, Long> sum) {
            return sum;
        }

        @Override
        public Tuple2<Long, Long> merge(Tuple2<Long, Long> one, Tuple2<Long, Long> other) {
            return Tuple2.of(one.f0 + other.f0, one.f1 + other.f1);
        }
    }

    static final class Total
        implements WindowFunction<Tuple2<Long, Long>, String, String, TimeWindow> {
        private static final long serialVersionUID = 1;

        @Override
        public void apply(String key, TimeWindow window, Iterable<Tuple2<Long, Long>> sums,
                          Collector<String> out) {
            var sum = sums.iterator().next();
            out.collect("{\"k\":\"" + key + "\",\"window_start\":" + window.getStart() +
                        ",\"window_end\":" + window.getEnd() + ",\"n\":" + sum.f0 +
                        ",\"total\":" + sum.f1 + "}");
        }
    }

    static final class Pair extends ProcessJoinFunction<Event, Event, String> {
        private static final long serialVersionUID = 1;

        @Override
        public void processElement(Event left, Event right, Context context, Collector<String> out)
            throws Exception {
            out.collect("{\"left\":" + JSON.writeValueAsString(left) +
                        ",\"right\":" + JSON.writeValueAsString(right) + "}");
        }
    }

    static final class Count extends KeyedProcessFunction<String, Event, String> {
        private static final long serialVersionUID = 1;
        private transient ValueState<Long> count;

        @Override
        public void open(OpenContext unused) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
        }

        @Override
        public void processElement(Event event, Context context, Collector<String> out)
            throws Exception {
            var before = count.value();
            long now = before == null ? 1 : before + 1;
            count.update(now);
            out.collect("{\"key\":\"" + event.k + "\",\"count\":" + now + ",\"label\":null}");
        }
    }

    private static DataStream<Event> events(StreamExecutionEnvironment job, Path path) {
        var source = FileSource.forRecordStreamFormat(new TextLineInputFormat(), path).build();
        var times = WatermarkStrategy.<Event>forMonotonousTimestamps().withTimestampAssigner(
            (event, previous) -> event.ts);
        return job.fromSource(source, WatermarkStrategy.noWatermarks(), path.getName())
            .setParallelism(1)
            .map(line -> JSON.readValue(line, Event.class))
            .setParallelism(1)
            .assignTimestampsAndWatermarks(times)
            .setParallelism(1);
    }

    private static KeyedStream<Event, String> keyed(DataStream<Event> events) {
        return events.keyBy(event -> event.k, Types.STRING);
    }

    public static void main(String[] arguments) throws Exception {
        var settings = new Configuration();
        settings.setString("state.backend.type", "rocksdb");
        settings.setString("taskmanager.memory.managed.size", arguments[5]);
        // Without these, whole indexes evict each other from so small a cache, and Flink crawls.
        settings.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
        settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
        int tasks = Integer.parseInt(arguments[4]);
        var job = StreamExecutionEnvironment.createLocalEnvironment(tasks, settings);
        job.getConfig().enableObjectReuse();
        var once = events(job, new Path(arguments[1]));
        var drawn = events(job, new Path(arguments[2]));
        DataStream<String> results = switch (arguments[0]) {
            case "windows" ->
                keyed(once.union(drawn))
                    .window(TumblingEventTimeWindows.of(DAY))
                    .aggregate(new Sum(), new Total());
            case "join" ->
                keyed(once)
                    .intervalJoin(keyed(drawn))
                    .between(DAY.negated(), DAY)
                    .process(new Pair());
            default -> keyed(once.union(drawn)).process(new Count());
        };
        var sink = FileSink.forRowFormat(new Path(arguments[3]), new SimpleStringEncoder<String>())
                       .withBucketAssigner(new BasePathBucketAssigner<>());
        results.sinkTo(sink.build());
        job.execute();
        System.exit(0);
    }
}
