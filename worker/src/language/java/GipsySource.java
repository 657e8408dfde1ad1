import com.sun.source.tree.BlockTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.ModifiersTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.SourcePositions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.lang.model.element.Modifier;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;

/**
 * The user's text as a compilation unit. Imports move to the top, and free methods and fields
 * become static members of one class. No line is added, so stack traces need no correction.
 */
final class GipsySource extends SimpleJavaFileObject {
    /** Matches comments and literals too, so that what is inside them is passed over. */
    private static final Pattern DECLARATION = Pattern.compile(
            "//.*|/\\*(?s:.*?)\\*/|\"\"\"(?s:.*?)\"\"\"|\"(?:[^\"\\\\\\n]++|\\\\.)*+\"|'(?:\\\\.|.)'"
                    + "|(?<![\\w$])(import|package)\\s[\\s\\p{javaJavaIdentifierPart}.*]*+;");

    final Path path;
    final String original;
    private final StringBuilder text = new StringBuilder();
    /** Where each piece starts in `text` and in `original`, and whether it is a copy. */
    private final List<int[]> pieces = new ArrayList<>();

    /** With `statics`, the members are wrapped in a class, and `static` goes at those places. */
    GipsySource(Path path, String original, Set<Integer> statics) {
        super(path.toUri(), Kind.SOURCE);
        this.path = path;
        this.original = original;
        StringBuilder body = new StringBuilder(original);
        boolean importsAll = false;
        for (Matcher found = DECLARATION.matcher(original); found.find(); ) {
            if (found.group(1) == null) continue;
            if (found.group(1).equals("import")) add(found.group().replace('\n', ' '), found.start(), true);
            importsAll |= found.group().contains("*") && !found.group().matches("(?s).*(java\\.(util|math|io)\\.|static).*");
            body.replace(found.start(), found.end(), found.group().replaceAll("[^\n]", " "));
        }
        // Beside another package's names, such as java.awt's List, these could be ambiguous.
        if (!importsAll) add("import java.util.*; import java.math.*;", 0, false);
        int from = 0;
        if (statics != null) {
            add("final class " + GipsyProcedures.WRAPPER + " {", 0, false);
            for (int place : statics) {
                add(body.substring(from, place), from, true);
                add("static ", from = place, false);
            }
        }
        add(body.substring(from), from, true);
        if (statics != null) add("\n}", original.stripTrailing().length(), false);
    }

    private void add(String piece, int origin, boolean isCopy) {
        pieces.add(new int[] {text.length(), origin, isCopy ? 1 : 0});
        text.append(piece);
    }

    /** The place in the user's text that a place in the compiled text comes from. */
    int origin(long place) {
        int[] last = pieces.get(0);
        for (int[] piece : pieces) if (piece[0] <= place) last = piece;
        return last[1] + last[2] * (int) Math.max(0, place - last[0]);
    }

    /** The final form, given the parse of this wrapped one. Classes alone need no wrapper. */
    GipsySource completed(CompilationUnitTree unit, SourcePositions positions) {
        Set<Integer> statics = new TreeSet<>();
        boolean onlyClasses = true;
        for (Tree member : ((ClassTree) unit.getTypeDecls().get(0)).getMembers()) {
            Set<Modifier> flags = flags(member);
            onlyClasses &= member instanceof ClassTree && Collections.disjoint(
                    flags, Set.of(Modifier.STATIC, Modifier.PRIVATE, Modifier.PROTECTED));
            if (!flags.contains(Modifier.STATIC)) statics.add(origin(positions.getStartPosition(unit, member)));
        }
        return new GipsySource(path, original, onlyClasses ? null : statics);
    }

    private static Set<Modifier> flags(Tree member) {
        ModifiersTree modifiers;
        if (member instanceof ClassTree) modifiers = ((ClassTree) member).getModifiers();
        else if (member instanceof MethodTree) modifiers = ((MethodTree) member).getModifiers();
        else if (member instanceof VariableTree) modifiers = ((VariableTree) member).getModifiers();
        else if (member instanceof BlockTree && !((BlockTree) member).isStatic()) return Set.of();
        else return Set.of(Modifier.STATIC);
        return modifiers.getFlags();
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
        return text;
    }

    /** A public class may have any name. */
    @Override
    public boolean isNameCompatible(String name, JavaFileObject.Kind kind) {
        return kind == Kind.SOURCE && !name.endsWith("-info");
    }
}
