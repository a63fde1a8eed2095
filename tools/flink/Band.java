import org.apache.flink.table.functions.ScalarFunction;

/** Stands in for band.wasm, as Flink runs no WebAssembly. */
public final class Band extends ScalarFunction {
    private static final long serialVersionUID = 1;

    public String eval(Double x) {
        if (x == null) {
            return null;
        }
        return x < 10 ? "low" : x < 100 ? "mid" : "high";
    }
}
