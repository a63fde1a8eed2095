import static java.time.Duration.ofMillis;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.flink.api.common.eventtime.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.triggers.*;
import org.apache.flink.streaming.api.windowing.windows.*;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.Collector;

/**
 * Draws records, and writes them into a folder with Flink's answers for several kinds of window.
 */
public final class RecordWindows {
    private static final long MAX_DELAY = 40;

    /** Sends a watermark after each record, so that no answer depends on the clock. */
    static final class EachRecord implements WatermarkGenerator<Tuple3<String, Long, Long>> {
        @Override
        public void onEvent(Tuple3<String, Long, Long> record, long time, WatermarkOutput output) {
            output.emitWatermark(new Watermark(time - MAX_DELAY - 1));
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    /** Gives the key, any bounds, the count and the sum. */
    static final class Totals<W extends Window>
        implements WindowFunction<Tuple3<String, Long, Long>, String, String, W> {
        private static final long serialVersionUID = 1;

        @Override
        public void apply(String key, W window, Iterable<Tuple3<String, Long, Long>> records,
                          Collector<String> out) {
            long count = 0, total = 0;
            for (var record : records) {
                count++;
                total += record.f2;
            }
            String bounds = window instanceof TimeWindow time
                                ? " " + time.getStart() + " " + time.getEnd()
                                : "";
            out.collect(key + bounds + " " + count + " " + total);
        }
    }

    private static <W extends Window> DataStream<String>
    totals(WindowedStream<Tuple3<String, Long, Long>, String, W> windows) {
        return windows.apply(new Totals<W>(), Types.STRING);
    }

    private static DataStream<String>
    inPairs(WindowedStream<Tuple3<String, Long, Long>, String, TimeWindow> windows) {
        return totals(windows.trigger(PurgingTrigger.of(CountTrigger.<TimeWindow>of(2)))
                          .allowedLateness(ofMillis(30)));
    }

    private static DataStream<String> cumulated(StreamExecutionEnvironment job,
                                                DataStream<Tuple3<String, Long, Long>> timed) {
        var tables = StreamTableEnvironment.create(job);
        var schema = Schema.newBuilder()
                         .columnByMetadata("t", DataTypes.TIMESTAMP_LTZ(3), "rowtime")
                         .watermark("t", "SOURCE_WATERMARK()");
        tables.createTemporaryView("records", timed, schema.build());
        var rows = tables.toDataStream(tables.sqlQuery("""
            SELECT f0, CAST(window_start AS TIMESTAMP_LTZ(3)), CAST(window_end AS TIMESTAMP_LTZ(3)), COUNT(*), SUM(f2)
            FROM TABLE(CUMULATE(TABLE records, DESCRIPTOR(t), INTERVAL '0.1' SECOND, INTERVAL '0.4' SECOND))
            GROUP BY f0, window_start, window_end"""));
        return rows.map(row
                        -> row.getField(0) + " " +
                               row.<java.time.Instant>getFieldAs(1).toEpochMilli() + " " +
                               row.<java.time.Instant>getFieldAs(2).toEpochMilli() + " " +
                               row.getField(3) + " " + row.getField(4));
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        Random random = new Random(15);
        List<Tuple3<String, Long, Long>> records = new ArrayList<>();
        for (long at = 0; at < 400; at++) {
            long time = 1000 + at * 10 - random.nextInt(random.nextInt(6) == 0 ? 400 : 60);
            records.add(Tuple3.of("k" + random.nextInt(3), time, (long)random.nextInt(1000)));
        }
        Files.write(
            folder.resolve("input.jsonl"),
            records.stream()
                .map(each
                     -> "{\"k\":\"%s\",\"ts\":%d,\"v\":%d}".formatted(each.f0, each.f1, each.f2))
                .toList());

        var job = StreamExecutionEnvironment.createLocalEnvironment(1);
        var watermarks =
            WatermarkStrategy.<Tuple3<String, Long, Long>>forGenerator(context -> new EachRecord())
                .withTimestampAssigner((record, previous) -> record.f1);
        var timed = job.fromData(records).assignTimestampsAndWatermarks(watermarks);
        var keyed = timed.keyBy(record -> record.f0, Types.STRING);
        Map<String, CloseableIterator<String>> answers = new LinkedHashMap<>();
        answers.put("count", totals(keyed.countWindow(7)).collectAsync());
        answers.put("count-sliding", totals(keyed.countWindow(10, 4)).collectAsync());
        answers.put("count-sampling", totals(keyed.countWindow(2, 5)).collectAsync());
        answers.put("cumulate", cumulated(job, timed).collectAsync());
        answers.put(
            "pairs-tumbling",
            inPairs(keyed.window(TumblingEventTimeWindows.of(ofMillis(100)))).collectAsync());
        answers.put("pairs-sliding",
                    inPairs(keyed.window(SlidingEventTimeWindows.of(ofMillis(250), ofMillis(100))))
                        .collectAsync());
        answers.put(
            "pairs-session",
            inPairs(keyed.window(EventTimeSessionWindows.withGap(ofMillis(30)))).collectAsync());
        job.executeAsync();
        for (var answer : answers.entrySet()) {
            List<String> lines = new ArrayList<>();
            answer.getValue().forEachRemaining(lines::add);
            Files.write(folder.resolve(answer.getKey() + ".txt"), lines.stream().sorted().toList());
        }
        System.exit(0);
    }
}
