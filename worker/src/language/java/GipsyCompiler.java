import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticListener;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/** Compiles the source file that its first argument names into the folder that its second does. */
final class GipsyCompiler implements DiagnosticListener<JavaFileObject> {
    private final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    private final List<String> options;
    private GipsySource source;
    private boolean failed;

    private GipsyCompiler(Path file, Path classes) {
        options = List.of("-proc:none", "-encoding", "UTF-8", "-Xmaxerrs", "20", "-Xprefer:source",
                "-XDstringConcat=inline", "-sourcepath", file.getParent().toString(), "-d", classes.toString());
    }

    public static void main(String[] arguments) throws IOException {
        Path file = Path.of(arguments[0]), classes = Path.of(arguments[1]);
        GipsyHost.printInUtf8();
        if (!new GipsyCompiler(file, classes).compile(file)) System.exit(1);
        try (DirectoryStream<Path> all = Files.newDirectoryStream(classes, "*.class")) {
            for (Path each : all) Files.write(each, GipsySerializable.addInterface(Files.readAllBytes(each)));
        }
    }

    private boolean compile(Path file) throws IOException {
        try {
            source = new GipsySource(file, Files.readString(file), Set.of());
        } catch (CharacterCodingException notText) {
            System.err.println(file + " is not UTF-8 text");
            return false;
        }
        JavacTask parsing = task();
        CompilationUnitTree unit = parsing.parse().iterator().next();
        if (failed) return false;
        source = source.completed(unit, Trees.instance(parsing).getSourcePositions());
        return task().call();
    }

    private JavacTask task() {
        return (JavacTask) javac.getTask(null, null, this, options, null, List.of(source));
    }

    @Override
    public void report(Diagnostic<? extends JavaFileObject> diagnostic) {
        if (diagnostic.getKind() != Diagnostic.Kind.ERROR) return;
        failed = true;
        if (diagnostic.getSource() != source) {
            System.err.println(diagnostic);
            return;
        }
        String text = source.original;
        int place = Math.min(source.origin(diagnostic.getPosition()), text.length());
        int start = text.lastIndexOf('\n', place - 1) + 1, end = (text + "\n").indexOf('\n', place);
        long line = 1 + text.substring(0, start).chars().filter(letter -> letter == '\n').count();
        String[] message = diagnostic.getMessage(Locale.ROOT)
                .replaceAll("\n *location: class " + GipsyProcedures.WRAPPER + "$", "")
                .replaceAll(GipsyProcedures.WRAPPER + "\\.| in class " + GipsyProcedures.WRAPPER + "\\b", "")
                .split("\n", 2);
        System.err.println(source.path + ":" + line + ": error: " + message[0]);
        System.err.println(text.substring(start, end));
        System.err.println(text.substring(start, place).replaceAll("[^\t]", " ") + "^");
        if (message.length > 1) System.err.println(message[1]);
    }
}
