import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.ZonedDateTime;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Date;
import java.util.Deque;
import java.util.GregorianCalendar;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;

/** An object's state, which is its serialized form made repeatable, and its fields. */
final class GipsyObjects {
    /** The first byte of a state, which tells it from a Python object's. */
    private static final byte JAVA = 'J';
    private static final int MAX_LABEL = 200;
    /** Beyond this many zeros, a decimal prints with an exponent. */
    private static final int MAX_PLAIN_SCALE = 10_000;

    static byte[] save(Object value) throws IOException {
        ByteArrayOutputStream state = new ByteArrayOutputStream();
        state.write(JAVA);
        try (Writer writer = new Writer(state)) {
            writer.writeObject(value);
        }
        return state.toByteArray();
    }

    static Object restore(byte[] state) throws Exception {
        if (state.length == 0 || state[0] != JAVA) {
            throw new GipsyHost.Refusal('E', "a Python object cannot be passed to Java; pass its fields");
        }
        return new ObjectInputStream(new ByteArrayInputStream(state, 1, state.length - 1)) {
            @Override
            protected Class<?> resolveClass(ObjectStreamClass type) throws IOException, ClassNotFoundException {
                try {
                    return Class.forName(type.getName(), false, Thread.currentThread().getContextClassLoader());
                } catch (ClassNotFoundException primitiveOrMissing) {
                    return super.resolveClass(type);
                }
            }
        }.readObject();
    }

    static boolean isScalar(Object value) {
        return value instanceof String || value instanceof Boolean || value instanceof Character
                || value instanceof Integer || value instanceof Long || value instanceof Double
                || value instanceof Float || value instanceof Short || value instanceof Byte
                || value instanceof BigInteger;
    }

    /** The instance fields that the user's classes declare, those of superclasses first. */
    static Map<String, Object> fields(Object value) {
        Deque<Class<?>> types = new ArrayDeque<>();
        for (Class<?> type = value.getClass(); GipsyProcedures.isUsers(type); type = type.getSuperclass()) {
            if (!(value instanceof Enum)) types.push(type);
        }
        Map<String, Object> fields = new LinkedHashMap<>();
        for (Class<?> type : types) {
            for (Field field : type.getDeclaredFields()) {
                int unsaved = field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT);
                if (unsaved == 0 && !field.isSynthetic()) fields.put(field.getName(), read(field, value));
            }
        }
        return fields;
    }

    /** The value of a field, even a private one. */
    static Object read(Field field, Object owner) {
        field.setAccessible(true);
        try {
            return field.get(owner);
        } catch (IllegalAccessException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** The name of the class, or the text of an enum or of a library's object, such as a date. */
    static String label(Object value) {
        if (value instanceof Enum) return ((Enum<?>) value).name();
        if (value instanceof BigDecimal) {
            BigDecimal decimal = (BigDecimal) value;
            return Math.abs((long) decimal.scale()) > MAX_PLAIN_SCALE ? decimal.toString() : decimal.toPlainString();
        }
        String name = value.getClass().getSimpleName();
        if (name.isEmpty()) name = "anonymous";
        if (GipsyProcedures.isUsers(value.getClass())) return name;
        if (value instanceof Map && ((Map<?, ?>) value).size() > MAX_LABEL) return name;
        String text = text(value);
        return text.length() > MAX_LABEL || text.contains("@") || text.contains("\n") ? name : text;
    }

    /** The ISO form of a date whose `toString` gives another, or else the usual text. */
    private static String text(Object value) {
        // The dates of java.sql have no zone, and only a timestamp's space is not ISO.
        if (value instanceof Date && value.getClass() != Date.class) return value.toString().replace(' ', 'T');
        if (value instanceof Date) return ((Date) value).toInstant().toString();
        if (value instanceof GregorianCalendar) return text(((GregorianCalendar) value).toZonedDateTime());
        if (value instanceof ZonedDateTime) return ((ZonedDateTime) value).toOffsetDateTime().toString();
        if (value instanceof Map && GipsyOrder.isShuffled(value)) return GipsyOrder.entries((Map<?, ?>) value).toString();
        return String.valueOf(value);
    }

    /** Leaves out which equal strings and numbers are one object, and the history of hash tables. */
    private static final class Writer extends ObjectOutputStream {
        private final Map<Object, Object> scalars = new HashMap<>();

        Writer(ByteArrayOutputStream state) throws IOException {
            super(state);
            enableReplaceObject(true);
        }

        @Override
        protected Object replaceObject(Object value) {
            if (isScalar(value)) {
                Object first = scalars.putIfAbsent(value, value);
                return first == null ? value : first;
            }
            GipsyOrder.sortIfSerialForm(value);
            if (value.getClass() == HashSet.class) {
                Collection<?> set = (Collection<?>) value;
                return GipsyOrder.areScalars(set) ? new HashSet<>(set) : new LinkedHashSet<>(GipsyOrder.inOrder(set));
            }
            if (value.getClass() == HashMap.class) {
                Map<?, ?> map = (Map<?, ?>) value;
                Map<Object, Object> copy = GipsyOrder.areScalars(map.keySet()) ? new HashMap<>() : new LinkedHashMap<>();
                for (Object key : GipsyOrder.inOrder(map.keySet())) copy.put(key, map.get(key));
                return copy;
            }
            return value;
        }
    }
}
