import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns a script for Plimsoll into statements for Flink. */
final class Script {
    private static final Pattern TOKEN =
        Pattern.compile("'[^']*'|`[^`]*`|--[^\n]*|/\\*.*?\\*/|.", Pattern.DOTALL);
    private static final Pattern PATH = Pattern.compile("'path'\\s*=\\s*'([^']*)'");
    private static final Pattern BAND =
        Pattern.compile("'band\\.wasm'\\s+LANGUAGE\\s+WASM", Pattern.CASE_INSENSITIVE);

    private Script() {}

    /** The statements of the text, with its relative paths taken from the folder. */
    static List<String> statements(String text, Path folder) {
        var statements = new ArrayList<String>();
        var statement = new StringBuilder();
        for (var tokens = TOKEN.matcher(text + "\n;"); tokens.find();) {
            var token = tokens.group();
            if (token.equals(";")) {
                statements.add(adapt(statement.toString().strip(), folder));
                statement.setLength(0);
            } else {
                statement.append(token.startsWith("--") || token.startsWith("/*") ? " " : token);
            }
        }
        statements.removeIf(String::isEmpty);
        return statements;
    }

    private static String adapt(String statement, Path folder) {
        var placed = PATH.matcher(statement).replaceAll(path -> {
            var file = folder.toAbsolutePath().resolve(path.group(1)).normalize();
            return Matcher.quoteReplacement("'path' = 'file://" + file + "'");
        });
        return BAND.matcher(placed).replaceAll("'Band' LANGUAGE JAVA");
    }
}
