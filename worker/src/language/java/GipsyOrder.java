import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Gives collections the same order in every run, where Java would go by chance or by addresses. */
final class GipsyOrder {
    private static final String IMMUTABLE = "java.util.ImmutableCollections";
    /** The tags of a set and a map in the serial form of immutable collections. */
    private static final int SERIAL_SET = 2, SERIAL_MAP = 3;

    /**
     * `Set.of` and `Map.of` start their loops at a place that the JVM picks from the clock. This
     * fixes the place, for the user's own loops and copies. Lookups do not depend on it.
     */
    static void stopShuffling() throws ReflectiveOperationException {
        Class<?> type = Class.forName("jdk.internal.misc.Unsafe");
        Object unsafe = type.getMethod("getUnsafe").invoke(null);
        // The JVM has set the fields by the time that it has made one such set.
        Set.of(1, 2, 3).iterator();
        for (Field field : Class.forName(IMMUTABLE).getDeclaredFields()) {
            if (!field.getName().startsWith("SALT") && !field.getName().equals("REVERSE")) continue;
            Object base = type.getMethod("staticFieldBase", Field.class).invoke(unsafe, field);
            Object offset = type.getMethod("staticFieldOffset", Field.class).invoke(unsafe, field);
            Class<?> kind = field.getType();
            String put = kind == boolean.class ? "putBoolean" : kind == int.class ? "putInt" : "putLong";
            Object value = kind == boolean.class ? (Object) false : (Object) 0;
            type.getMethod(put, Object.class, long.class, kind).invoke(unsafe, base, offset, value);
        }
    }

    /** Whether this is a `Set.of` or a `Map.of`, or a view or wrapper of one. */
    static boolean isShuffled(Object value) {
        Object inner = unwrapped(value);
        return inner.getClass().getName().startsWith(IMMUTABLE) && !(inner instanceof List);
    }

    static Collection<?> members(Collection<?> collection) {
        if (collection.getClass() == HashSet.class) return inOrder(collection);
        if (!isShuffled(collection)) return collection;
        Object inner = unwrapped(collection);
        boolean areValues = inner instanceof Map && !(collection instanceof Set);
        return areValues ? entries((Map<?, ?>) inner).values() : sorted(collection);
    }

    static Map<?, ?> entries(Map<?, ?> map) {
        if (!isShuffled(map)) return map;
        Map<Object, Object> copy = new LinkedHashMap<>();
        for (Object key : sorted(map.keySet())) copy.put(key, map.get(key));
        return copy;
    }

    /** Sorts the array in which serialization puts the members of a `Set.of` or a `Map.of`. */
    static void sortIfSerialForm(Object form) {
        if (!form.getClass().getName().equals("java.util.CollSer")) return;
        int tag = (Integer) field(form, "tag") & 0xff;
        Object[] array = (Object[]) field(form, "array");
        if (tag == SERIAL_SET) sorted(Arrays.asList(array)).toArray(array);
        if (tag != SERIAL_MAP) return;
        List<Object> keys = new ArrayList<>();
        Map<Object, Object> values = new IdentityHashMap<>();
        for (int at = 0; at < array.length; at += 2) {
            keys.add(array[at]);
            values.put(array[at], array[at + 1]);
        }
        int at = 0;
        for (Object key : sorted(keys)) {
            array[at++] = key;
            array[at++] = values.get(key);
        }
    }

    /** Orders things by what they hold, where a hash table would order them by their addresses. */
    static List<Object> inOrder(Collection<?> members) {
        return areScalars(members) ? new ArrayList<>(members) : sorted(members);
    }

    static boolean areScalars(Collection<?> members) {
        for (Object member : members) if (!GipsyObjects.isScalar(member)) return false;
        return true;
    }

    private static List<Object> sorted(Collection<?> members) {
        List<Object> all = new ArrayList<>(members);
        Set<Class<?>> classes = new HashSet<>();
        for (Object member : all) classes.add(member == null ? null : member.getClass());
        if (classes.size() == 1 && areScalars(all)) all.sort(null);
        else all.sort(Comparator.comparing(GipsyOrder::sortKey));
        return all;
    }

    private static String sortKey(Object member) {
        if (member == null || GipsyObjects.isScalar(member)) return String.valueOf(member);
        StringBuilder sortKey = new StringBuilder(GipsyObjects.label(member));
        for (Object field : GipsyObjects.fields(member).values()) {
            if (GipsyObjects.isScalar(field)) sortKey.append(' ').append(field);
        }
        return sortKey.toString();
    }

    /** The collection behind the JDK's wrappers and a map's views. */
    private static Object unwrapped(Object value) {
        String name = value.getClass().getName();
        Object inner = null;
        if (name.startsWith("java.util.Collections$")) inner = field(value, value instanceof Map ? "m" : "c");
        if (name.startsWith("java.util.AbstractMap$")) inner = field(value, "this$0");
        return inner == null ? value : unwrapped(inner);
    }

    /** A private field of an object of java.util, or null if it has none of that name. */
    private static Object field(Object owner, String name) {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) return GipsyObjects.read(field, owner);
            }
        }
        return null;
    }
}
