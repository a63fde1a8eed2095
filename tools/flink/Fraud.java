import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.metrics.Counter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedBroadcastProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** `sql fraud`: examples/fraud, as a user of Flink's DataStream API would write it. */
public final class Fraud {
    private static final long QUIET = Duration.ofMinutes(10).toMillis();
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final OutputTag<String> UNRATED = new OutputTag<>("unrated", Types.STRING);
    /** Each category's rules, oldest first, as a rule may come long before its time. */
    private static final MapStateDescriptor<String, List<Rule>> RULES =
        new MapStateDescriptor<>("rules", Types.STRING, Types.LIST(Types.POJO(Rule.class)));

    public static final class Payment {
        public String card;
        public long at;
        public String category;
        public long cents;
    }

    public static final class Rule {
        public long at;
        public String category;
        public long limit;
    }

    record Alert(String card, long at, long spent, long limit) {}

    static final class Detector
        extends KeyedBroadcastProcessFunction<String, Payment, Rule, String> {
        private static final long serialVersionUID = 1;
        private transient MapState<Long, List<Payment>> waiting;
        /** The cents so far, and when the spree ends. */
        private transient ValueState<Tuple2<Long, Long>> spree;
        private transient Counter alerts;

        @Override
        public void open(OpenContext unused) {
            var task = getRuntimeContext();
            waiting = task.getMapState(new MapStateDescriptor<>(
                "waiting", Types.LONG, Types.LIST(Types.POJO(Payment.class))));
            spree = task.getState(new ValueStateDescriptor<Tuple2<Long, Long>>(
                "spree", Types.TUPLE(Types.LONG, Types.LONG)));
            alerts = task.getMetricGroup().counter("alerts");
        }

        @Override
        public void processBroadcastElement(Rule rule, Context context, Collector<String> out)
            throws Exception {
            var rules = context.getBroadcastState(RULES);
            if (!rules.contains(rule.category)) {
                rules.put(rule.category, new ArrayList<>());
            }
            rules.get(rule.category).add(rule);
        }

        @Override
        public void processElement(Payment payment, ReadOnlyContext context, Collector<String> out)
            throws Exception {
            var payments = waiting.get(payment.at);
            if (payments == null) {
                payments = new ArrayList<>(1);
            }
            payments.add(payment);
            waiting.put(payment.at, payments);
            context.timerService().registerEventTimeTimer(payment.at);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<String> out)
            throws Exception {
            var payments = waiting.get(time);
            var before = spree.value();
            if (payments == null) {
                spree.clear();
                return;
            }
            waiting.remove(time);
            long spent = 0;
            if (before != null) {
                spent = before.f0;
                // A waiting payment may share that timer.
                if (!waiting.contains(before.f1)) {
                    context.timerService().deleteEventTimeTimer(before.f1);
                }
            }
            for (var payment : payments) {
                spent += payment.cents;
                var rule = inForce(context.getBroadcastState(RULES).get(payment.category), time);
                if (rule == null) {
                    context.output(UNRATED, JSON.writeValueAsString(payment));
                } else if (spent > rule.limit) {
                    alerts.inc();
                    out.collect(
                        JSON.writeValueAsString(new Alert(payment.card, time, spent, rule.limit)));
                }
            }
            spree.update(Tuple2.of(spent, time + QUIET));
            context.timerService().registerEventTimeTimer(time + QUIET);
        }

        private static Rule inForce(List<Rule> rules, long time) {
            for (int at = rules == null ? 0 : rules.size(); at-- > 0;) {
                if (rules.get(at).at <= time) {
                    return rules.get(at);
                }
            }
            return null;
        }
    }

    private static DataStream<String> lines(StreamExecutionEnvironment job, Path path, int tasks) {
        var source = FileSource.forRecordStreamFormat(new TextLineInputFormat(), path).build();
        return job.fromSource(source, WatermarkStrategy.noWatermarks(), path.getName())
            .setParallelism(tasks);
    }

    public static void main(String[] arguments) throws Exception {
        int tasks = Integer.parseInt(arguments[2]);
        var job = StreamExecutionEnvironment.createLocalEnvironment(tasks);
        job.getConfig().enableObjectReuse();
        var paymentTimes =
            WatermarkStrategy.<Payment>forBoundedOutOfOrderness(Duration.ofMinutes(2))
                .withTimestampAssigner((payment, previous) -> payment.at);
        var payments = lines(job, new Path(arguments[0], "payments"), tasks)
                           .map(line -> JSON.readValue(line, Payment.class))
                           .assignTimestampsAndWatermarks(paymentTimes);
        var ruleTimes = WatermarkStrategy.<Rule>forMonotonousTimestamps().withTimestampAssigner(
            (rule, previous) -> rule.at);
        var rules = lines(job, new Path(arguments[0], "rules.jsonl"), 1)
                        .map(line -> JSON.readValue(line, Rule.class))
                        .setParallelism(1)
                        .assignTimestampsAndWatermarks(ruleTimes);
        var results = payments.keyBy(payment -> payment.card, Types.STRING)
                          .connect(rules.broadcast(RULES))
                          .process(new Detector());
        var sink = FileSink.forRowFormat(new Path(arguments[1]), new SimpleStringEncoder<String>())
                       .withBucketAssigner(new BasePathBucketAssigner<>());
        results.union(results.getSideOutput(UNRATED)).sinkTo(sink.build());
        job.execute();
        System.exit(0);
    }
}
