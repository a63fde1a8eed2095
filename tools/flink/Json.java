import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.io.JsonStringEncoder;
import org.apache.flink.types.Row;

/** Flink's values as Plimsoll writes them. Flink's own JSON has other times and drops scales. */
final class Json {
    private Json() {}

    static String of(Object value) {
        if (value instanceof Row row) {
            var names = row.getFieldNames(true).stream();
            return join("{", names.map(name -> member(name, row.getField(name))), "}");
        }
        if (value instanceof Map<?, ?> map) {
            var members = map.keySet().stream().map(key -> member(key, map.get(key)));
            return join("{", members.sorted(), "}");
        }
        if (value instanceof Object[] array) {
            return join("[", Arrays.stream(array).map(Json::of), "]");
        }
        if (value instanceof BigDecimal decimal) {
            return decimal.toPlainString();
        }
        if (value instanceof LocalDateTime time) {
            return quote(time.toInstant(ZoneOffset.UTC));
        }
        var finite = value instanceof Number number && Double.isFinite(number.doubleValue());
        return finite || value == null || value instanceof Boolean ? "" + value : quote(value);
    }

    private static String member(Object name, Object value) {
        return quote(name) + ":" + of(value);
    }

    private static String quote(Object value) {
        return '"' + new String(JsonStringEncoder.getInstance().quoteAsString("" + value)) + '"';
    }

    private static String join(String open, Stream<String> parts, String close) {
        return parts.collect(Collectors.joining(",", open, close));
    }
}
