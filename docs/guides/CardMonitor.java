// The Flink job that port-from-flink.md ports. It needs Flink 2, flink-json and the Kafka
// connector.

import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.formats.json.JsonDeserializationSchema;
import org.apache.flink.formats.json.JsonSerializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

public class CardMonitor {
    static final String BROKERS = System.getenv("BROKERS");
    static final OutputTag<Payment> TOO_LATE = new OutputTag<>("too-late") {};

    public record
        Payment(String card, String shop, String country, long cents, boolean approved, long at) {}
    public record Alert(String card, String from, String to, long seconds) {}
    public record Sums(long payments, long cents) {}
    public record
        Takings(String shop, long window_start, long window_end, long payments, long cents) {}

    public static void main(String[] args) throws Exception {
        var env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.enableCheckpointing(10_000);

        KafkaSource<Payment> source =
            KafkaSource.<Payment>builder()
                .setBootstrapServers(BROKERS)
                .setTopics("payments")
                .setGroupId("card-monitor")
                .setValueOnlyDeserializer(new JsonDeserializationSchema<>(Payment.class))
                .build();

        WatermarkStrategy<Payment> watermarks =
            WatermarkStrategy.<Payment>forBoundedOutOfOrderness(Duration.ofSeconds(30))
                .withTimestampAssigner((payment, kafkaTime) -> payment.at())
                .withIdleness(Duration.ofMinutes(1));

        DataStream<Payment> approved =
            env.fromSource(source, watermarks, "payments").filter(Payment::approved);

        SingleOutputStreamOperator<Takings> takings =
            approved.keyBy(Payment::shop)
                .window(TumblingEventTimeWindows.of(Duration.ofMinutes(5)))
                .allowedLateness(Duration.ofMinutes(2))
                .sideOutputLateData(TOO_LATE)
                .aggregate(new AddUp(), new AddWindow())
                .uid("takings");

        DataStream<Alert> alerts = approved.keyBy(Payment::card)
                                       .process(new ImpossibleTravel(Duration.ofMinutes(10)))
                                       .uid("travel");

        takings.sinkTo(topic("takings"));
        takings.getSideOutput(TOO_LATE).sinkTo(topic("late-payments"));
        alerts.sinkTo(topic("alerts"));
        env.execute("card-monitor");
    }

    static <T> KafkaSink<T> topic(String name) {
        return KafkaSink.<T>builder()
            .setBootstrapServers(BROKERS)
            .setRecordSerializer(KafkaRecordSerializationSchema.<T>builder()
                                     .setTopic(name)
                                     .setValueSerializationSchema(new JsonSerializationSchema<T>())
                                     .build())
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix("card-monitor-" + name)
            .setProperty("transaction.timeout.ms", "600000")
            .build();
    }

    /** Reports a card that is used in two countries within a short time. */
    static class ImpossibleTravel extends KeyedProcessFunction<String, Payment, Alert> {
        private final long within;
        private transient ValueState<Payment> latest;

        ImpossibleTravel(Duration within) { this.within = within.toMillis(); }

        @Override
        public void open(OpenContext context) {
            latest =
                getRuntimeContext().getState(new ValueStateDescriptor<>("latest", Payment.class));
        }

        @Override
        public void processElement(Payment payment, Context context, Collector<Alert> out)
            throws Exception {
            Payment other = latest.value();
            if (other != null) {
                long apart = Math.abs(payment.at() - other.at());
                if (apart < within && !payment.country().equals(other.country())) {
                    out.collect(new Alert(context.getCurrentKey(), other.country(),
                                          payment.country(), apart / 1000));
                }
                if (payment.at() <= other.at()) {
                    return;
                }
                context.timerService().deleteEventTimeTimer(other.at() + within);
            }
            context.timerService().registerEventTimeTimer(payment.at() + within);
            latest.update(payment);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Alert> out) {
            latest.clear();
        }
    }

    static class AddUp implements AggregateFunction<Payment, Sums, Sums> {
        @Override
        public Sums createAccumulator() {
            return new Sums(0, 0);
        }

        @Override
        public Sums add(Payment payment, Sums sums) {
            return new Sums(sums.payments() + 1, sums.cents() + payment.cents());
        }

        @Override
        public Sums merge(Sums a, Sums b) {
            return new Sums(a.payments() + b.payments(), a.cents() + b.cents());
        }

        @Override
        public Sums getResult(Sums sums) {
            return sums;
        }
    }

    static class AddWindow extends ProcessWindowFunction<Sums, Takings, String, TimeWindow> {
        @Override
        public void process(String shop, Context context, Iterable<Sums> results,
                            Collector<Takings> out) {
            Sums sums = results.iterator().next();
            TimeWindow window = context.window();
            out.collect(new Takings(shop, window.getStart(), window.getEnd(), sums.payments(),
                                    sums.cents()));
        }
    }
}
