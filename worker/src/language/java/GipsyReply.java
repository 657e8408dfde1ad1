import java.io.IOException;
import java.io.NotSerializableException;
import java.io.OutputStream;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.AbstractList;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;

/** A reply being written, and Java's values in the protocol's form. */
final class GipsyReply {
    private static final int HEAD = 13, BUFFER_SIZE = 64 << 10, MAX_DEPTH = 256, MAX_MESSAGE = 64 << 10;
    /** The worker measures a value exactly. None within its limit has a longer encoding than this. */
    private static final long MAX_ENCODED = 512 << 20;
    private static final int MAX_VIEW_DEPTH = 8, MAX_VIEW_MEMBERS = 4096, MAX_VIEW_TEXT = 64 << 10;
    private static final byte[] NO_STATE = {};

    private ByteBuffer out = ByteBuffer.allocate(0);
    private String procedure;
    /** While an object's fields are written: what encloses the current one, and how many more may come. */
    private final Set<Object> path = Collections.newSetFromMap(new IdentityHashMap<>());
    private int membersLeft;

    GipsyReply begin(char kind) {
        if (out.capacity() != BUFFER_SIZE) out = ByteBuffer.allocate(BUFFER_SIZE).order(ByteOrder.LITTLE_ENDIAN);
        out.clear().put(4, (byte) kind).position(HEAD);
        path.clear();
        return this;
    }

    void send(OutputStream socket, long nanoseconds) throws IOException {
        out.putInt(0, out.position() - 4).putLong(5, nanoseconds);
        socket.write(out.array(), 0, out.position());
    }

    GipsyReply message(String text) {
        byte[] bytes = utf8(text.length() > MAX_MESSAGE ? text.substring(0, MAX_MESSAGE) + "..." : text);
        reserve(5 + bytes.length).put((byte) 'b').putInt(bytes.length).put(bytes);
        return this;
    }

    void result(String procedure, Object value) throws IOException, GipsyHost.Refusal {
        this.procedure = procedure;
        value(value, 0);
    }

    static byte[] reversed(byte[] bytes) {
        byte[] reversed = new byte[bytes.length];
        for (int index = 0; index < bytes.length; index++) reversed[index] = bytes[bytes.length - 1 - index];
        return reversed;
    }

    private static byte[] utf8(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    private ByteBuffer reserve(int length) {
        if (out.remaining() < length) {
            int size = (int) Math.min(MAX_ENCODED, 2L * out.capacity()) + length;
            out = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN).put(out.flip());
        }
        return out;
    }

    private GipsyHost.Refusal refusal(String what) {
        return new GipsyHost.Refusal('E', procedure + " returned " + what);
    }

    /** Writes a tag and a length or count, of which each unit takes at least one more byte. */
    private void head(char tag, int length) throws GipsyHost.Refusal {
        if ((long) out.position() + length > MAX_ENCODED) throw refusal("a value larger than the limit of 256 MiB");
        reserve(5).put((byte) tag).putInt(length);
    }

    private void content(char tag, byte[] bytes) throws GipsyHost.Refusal {
        head(tag, bytes.length);
        reserve(bytes.length).put(bytes);
    }

    private boolean scalar(Object value) throws GipsyHost.Refusal {
        if (value == null) reserve(1).put((byte) 'N');
        else if (value instanceof byte[]) content('b', (byte[]) value);
        else if (!GipsyObjects.isScalar(value)) return false;
        else if (value instanceof Boolean) reserve(1).put((byte) ((Boolean) value ? 'T' : 'F'));
        else if (value instanceof BigInteger) content('I', reversed(((BigInteger) value).toByteArray()));
        else if (!(value instanceof Number)) content('s', utf8(value.toString()));
        else if (value instanceof Double || value instanceof Float) {
            reserve(9).put((byte) 'f').putDouble(((Number) value).doubleValue());
        } else reserve(9).put((byte) 'i').putLong(((Number) value).longValue());
        return true;
    }

    /** The elements of an array or of a library's collection, or else null. */
    private static Collection<?> items(Object value) {
        if (value instanceof Collection && !GipsyProcedures.isUsers(value.getClass())) {
            return GipsyOrder.members((Collection<?>) value);
        }
        if (!value.getClass().isArray()) return null;
        return new AbstractList<Object>() {
            @Override
            public Object get(int index) {
                return Array.get(value, index);
            }

            @Override
            public int size() {
                return Array.getLength(value);
            }
        };
    }

    /** A library's map whose keys are all strings, or else null. */
    private static Map<?, ?> record(Object value) {
        if (!(value instanceof Map) || GipsyProcedures.isUsers(value.getClass())) return null;
        for (Object key : ((Map<?, ?>) value).keySet()) if (!(key instanceof String)) return null;
        return GipsyOrder.entries((Map<?, ?>) value);
    }

    private void value(Object value, int depth) throws IOException, GipsyHost.Refusal {
        if (scalar(value)) return;
        if (depth == MAX_DEPTH) {
            throw refusal("a value that contains itself or is nested deeper than the limit of " + MAX_DEPTH);
        }
        Collection<?> items = items(value);
        Map<?, ?> record = record(value);
        if (items != null) {
            head('a', items.size());
            for (Object item : items) value(item, depth + 1);
        } else if (record != null) {
            head('r', record.size());
            for (Map.Entry<?, ?> field : record.entrySet()) {
                scalar(field.getKey());
                value(field.getValue(), depth + 1);
            }
        } else {
            membersLeft = MAX_VIEW_MEMBERS;
            path.add(value);
            object(value, state(value));
            path.clear();
        }
    }

    private byte[] state(Object value) throws IOException, GipsyHost.Refusal {
        String what = "an object of class " + value.getClass().getSimpleName() + " that cannot be copied: ";
        try {
            return GipsyObjects.save(value);
        } catch (NotSerializableException part) {
            String name = part.getMessage().contains("$$Lambda") ? "a lambda" : part.getMessage();
            throw refusal(what + name + " is not Serializable; keep it in a static or transient field");
        } catch (StackOverflowError deep) {
            throw refusal(what + "its chain of references is too long");
        }
    }

    private void object(Object value, byte[] state) throws GipsyHost.Refusal {
        Map<String, Object> fields = GipsyObjects.fields(value);
        objectHead(state, GipsyObjects.label(value), fields.size());
        fields(fields);
    }

    private void objectHead(byte[] state, String label, int fields) throws GipsyHost.Refusal {
        byte[] text = utf8(label);
        content('o', state);
        reserve(8 + text.length).putInt(text.length).put(text).putInt(fields);
    }

    private void fields(Map<?, ?> fields) throws GipsyHost.Refusal {
        membersLeft -= fields.size();
        for (Map.Entry<?, ?> field : fields.entrySet()) {
            scalar(field.getKey());
            member(field.getValue());
        }
    }

    /** Writes part of an object, with outlines for what is nested or large. */
    private void member(Object value) throws GipsyHost.Refusal {
        boolean isLong = value instanceof String && ((String) value).length() > MAX_VIEW_TEXT
                || value instanceof byte[] && ((byte[]) value).length > MAX_VIEW_TEXT;
        if (!isLong && scalar(value)) return;
        Collection<?> items = items(value);
        Map<?, ?> record = record(value);
        int size = items != null ? items.size() : record != null ? record.size() : 1;
        if (isLong || size > membersLeft || path.size() > MAX_VIEW_DEPTH || !path.add(value)) {
            objectHead(NO_STATE, value.getClass().getSimpleName() + "{…}", 0);
            return;
        }
        if (items != null) {
            membersLeft -= size;
            head('a', size);
            for (Object item : items) member(item);
        } else if (record != null) {
            head('r', size);
            fields(record);
        } else {
            object(value, NO_STATE);
        }
        path.remove(value);
    }
}
