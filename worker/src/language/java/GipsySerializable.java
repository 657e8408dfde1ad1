import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * Makes a compiled class implement Serializable, so that Java's own serialization copies the
 * user's objects: private and final fields, inner classes, collections, cycles and all.
 */
final class GipsySerializable {
    private static final String NAME = "java/io/Serializable";
    private static final int UTF8 = 1, LONG = 5, DOUBLE = 6, CLASS = 7, INTERFACE = 0x200;
    /** The size of each kind of constant after its tag, by chapter 4.4 of the JVM specification. */
    private static final int[] SIZES = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    private static final int POOL = 8;

    static byte[] addInterface(byte[] file) throws IOException {
        ByteBuffer in = ByteBuffer.wrap(file);
        int constants = in.getChar(POOL), at = POOL + 2;
        int[] starts = new int[constants];
        for (int index = 1; index < constants; index++) {
            int tag = file[at];
            starts[index] = at + 1;
            at += 1 + SIZES[tag] + (tag == UTF8 ? in.getChar(at + 1) : 0);
            if (tag == LONG || tag == DOUBLE) index++;
        }
        // After the constants come the flags, this class, its superclass and its interfaces.
        if ((in.getChar(at) & INTERFACE) != 0) return file;
        int interfaces = in.getChar(at + 6), rest = at + 8;
        for (int index = 0; index < interfaces; index++) {
            int name = starts[in.getChar(starts[in.getChar(rest + 2 * index)])];
            if (new String(file, name + 2, in.getChar(name), StandardCharsets.UTF_8).equals(NAME)) return file;
        }

        ByteArrayOutputStream marked = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(marked);
        out.write(file, 0, POOL);
        out.writeShort(constants + 2);
        out.write(file, POOL + 2, at - POOL - 2);
        out.writeByte(UTF8);
        out.writeUTF(NAME);
        out.writeByte(CLASS);
        out.writeShort(constants);
        out.write(file, at, 6);
        out.writeShort(interfaces + 1);
        // Type annotations count interfaces by position, so the new one goes last.
        out.write(file, rest, 2 * interfaces);
        out.writeShort(constants + 1);
        out.write(file, rest + 2 * interfaces, file.length - rest - 2 * interfaces);
        return marked.toByteArray();
    }
}
