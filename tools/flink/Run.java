import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.table.api.ResultKind;

/** `sql run`. It goes on after an error, so that one start of Flink can answer many questions. */
final class Run {
    private Run() {}

    public static void main(String[] arguments) throws IOException {
        var file = Path.of(arguments[0]).toAbsolutePath();
        var flink = Answers.environment();
        var status = 0;
        for (var statement : Script.statements(Files.readString(file), file.getParent())) {
            try {
                var result = flink.executeSql(statement);
                if (result.getResultKind() == ResultKind.SUCCESS_WITH_CONTENT) {
                    System.err.println("-- " + result.getResolvedSchema().toPhysicalRowDataType());
                    Answers.rows(result).forEach(System.out::println);
                }
            } catch (RuntimeException | AssertionError error) {
                System.err.println("error in: " + statement + "\n" + Answers.explain(error));
                status = 1;
            }
        }
        System.exit(status);
    }
}
