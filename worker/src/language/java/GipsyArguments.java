import java.lang.reflect.Array;
import java.lang.reflect.Executable;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/** A call's arguments, converted to the parameters of the overload that suits them best. */
final class GipsyArguments {
    /** What an integer may become, from the best to the worst. Java's own order comes first. */
    private static final List<Class<?>> FOR_INTEGERS = List.of(Integer.class, Long.class, BigInteger.class,
            Short.class, Byte.class, Double.class, Float.class, BigDecimal.class);
    /** The same for a float, which becomes an integer only if it is whole. */
    private static final List<Class<?>> FOR_FLOATS = List.of(Double.class, Float.class, BigDecimal.class,
            Integer.class, Long.class, BigInteger.class, Short.class, Byte.class);
    private static final Map<Class<?>, Class<?>> BOXES = Map.of(int.class, Integer.class, long.class, Long.class,
            short.class, Short.class, byte.class, Byte.class, double.class, Double.class, float.class, Float.class,
            char.class, Character.class, boolean.class, Boolean.class);
    /** The cheapest overload wins. These are the costs of a type such as Object, of a float as an integer, and of varargs. */
    private static final int GENERAL = 20, NARROWING = 40, SPREAD = 1000;

    /** The protocol's arrays and records, which no object that is a List or Map is mistaken for. */
    private static final class Items extends ArrayList<Object> {
        private static final long serialVersionUID = 1;
    }

    private static final class Fields extends LinkedHashMap<String, Object> {
        private static final long serialVersionUID = 1;
    }

    final Executable target;
    Object[] values;
    private int cost;

    private GipsyArguments(Executable target) {
        this.target = target;
    }

    static Object decode(ByteBuffer in) throws Exception {
        byte tag = in.get();
        if (tag == 'i') return in.getLong();
        if (tag == 'f') return in.getDouble();
        if (tag == 'T' || tag == 'F') return tag == 'T';
        if (tag == 'N') return null;
        int length = in.getInt();
        if (tag == 'k') return GipsyKept.forCall(length);
        if (tag == 'a') {
            Items items = new Items();
            while (items.size() < length) items.add(decode(in));
            return items;
        }
        if (tag == 'r') {
            Fields fields = new Fields();
            for (int index = 0; index < length; index++) fields.put((String) decode(in), decode(in));
            return fields;
        }
        byte[] content = new byte[length];
        in.get(content);
        if (tag == 's') return new String(content, StandardCharsets.UTF_8);
        if (tag == 'I') return new BigInteger(GipsyReply.reversed(content));
        return tag == 'o' ? GipsyObjects.restore(content) : content;
    }

    static GipsyArguments choose(List<Executable> candidates, List<?> given) throws GipsyHost.Refusal {
        GipsyArguments best = null;
        Set<String> reasons = new TreeSet<>();
        for (Executable candidate : candidates) {
            for (int spread = 0; spread <= (candidate.isVarArgs() ? 1 : 0); spread++) {
                GipsyArguments next = new GipsyArguments(candidate);
                try {
                    if (next.fit(given, spread == 1) && (best == null || next.isBetterThan(best))) best = next;
                } catch (GipsyHost.Refusal mismatch) {
                    if (spread == 1 || !candidate.isVarArgs()) reasons.add(mismatch.getMessage());
                }
            }
        }
        if (best != null) return best;
        if (!reasons.isEmpty()) throw new GipsyHost.Refusal('E', String.join("; ", reasons));
        for (Executable candidate : candidates) reasons.add(signature(candidate));
        String count = given.size() + (given.size() == 1 ? " argument" : " arguments");
        throw new GipsyHost.Refusal('E', "cannot call " + String.join(" or ", reasons) + " with " + count);
    }

    /** Reflection lists methods in no fixed order, so a tie goes by name. */
    private boolean isBetterThan(GipsyArguments other) {
        return cost != other.cost ? cost < other.cost : signature(target).compareTo(signature(other.target)) < 0;
    }

    private static String signature(Executable target) {
        List<String> types = new ArrayList<>();
        for (Class<?> type : target.getParameterTypes()) types.add(type.getSimpleName());
        return GipsyHost.withoutWrapper(target.getName()) + "(" + String.join(", ", types) + ")";
    }

    /** Returns false if the count is wrong. With `spread`, the last parameter takes all the rest. */
    private boolean fit(List<?> given, boolean spread) throws GipsyHost.Refusal {
        Type[] types = target.getGenericParameterTypes();
        int last = types.length - 1;
        if (spread ? given.size() < last : given.size() != types.length) return false;
        values = new Object[types.length];
        cost = spread ? SPREAD : 0;
        for (int index = 0; index <= last; index++) {
            Object value = spread && index == last ? new Items() : given.get(index);
            if (spread && index == last) ((Items) value).addAll(given.subList(last, given.size()));
            try {
                values[index] = convert(value, types[index]);
            } catch (GipsyHost.Refusal mismatch) {
                String place = "argument " + (index + 1) + " of " + signature(target);
                throw new GipsyHost.Refusal('E', place + ": " + mismatch.getMessage());
            }
        }
        return true;
    }

    private Object convert(Object value, Type type) throws GipsyHost.Refusal {
        Class<?> raw = raw(type), boxed = BOXES.getOrDefault(raw, raw);
        if (raw != boxed) cost--;
        if (value == null && raw == boxed) return null;
        if (value == null) throw new GipsyHost.Refusal('E', "a missing value cannot be passed as " + raw.getSimpleName());
        Object converted = null;
        if (value instanceof Long || value instanceof BigInteger || value instanceof Double) {
            converted = number((Number) value, boxed, raw);
        } else if (value instanceof Items) {
            converted = items((Items) value, type, raw);
        } else if (value instanceof Fields) {
            converted = fields((Fields) value, type, raw);
        } else if (boxed.isInstance(value)) {
            cost += distance(value.getClass(), boxed);
            converted = value;
        } else if (value instanceof String) {
            cost += GENERAL / 2;
            converted = text((String) value, boxed);
        }
        if (converted != null) return converted;
        throw new GipsyHost.Refusal('E', describe(value) + " cannot be passed as " + raw.getSimpleName());
    }

    private Object number(Number value, Class<?> boxed, Class<?> raw) throws GipsyHost.Refusal {
        boolean isFloat = value instanceof Double;
        int rank = (isFloat ? FOR_FLOATS : FOR_INTEGERS).indexOf(boxed);
        if (rank < 0) {
            cost += GENERAL;
            if (!boxed.isInstance(value)) return null;
            boolean small = value instanceof Long && value.longValue() == value.intValue();
            return small ? (Object) value.intValue() : value;
        }
        cost += 2 * rank;
        boolean finite = !isFloat || Double.isFinite(value.doubleValue());
        if (boxed == Double.class || boxed == Float.class) {
            Number real = boxed == Double.class ? (Number) value.doubleValue() : (Number) value.floatValue();
            if (!finite || Double.isFinite(real.doubleValue())) return real;
        } else if (boxed == BigDecimal.class) {
            return finite ? new BigDecimal(value.toString()) : null;
        } else if (isFloat) {
            cost += NARROWING;
            if (!finite || value.doubleValue() != Math.rint(value.doubleValue())) return null;
            return number(new BigDecimal(value.doubleValue()).toBigInteger(), boxed, raw);
        } else if (boxed == BigInteger.class) {
            return value instanceof Long ? BigInteger.valueOf(value.longValue()) : value;
        } else if (value instanceof Long || ((BigInteger) value).bitLength() < 64) {
            long whole = value.longValue();
            if (boxed == Long.class) return whole;
            if (boxed == Integer.class && whole == (int) whole) return (int) whole;
            if (boxed == Short.class && whole == (short) whole) return (short) whole;
            if (boxed == Byte.class && whole == (byte) whole) return (byte) whole;
        }
        throw new GipsyHost.Refusal('E', describe(value) + " is too large for " + raw.getSimpleName());
    }

    private static Object text(String value, Class<?> boxed) {
        if (boxed == Character.class && value.length() == 1) return value.charAt(0);
        if (boxed == char[].class) return value.toCharArray();
        if (boxed.isEnum()) {
            for (Object each : boxed.getEnumConstants()) if (((Enum<?>) each).name().equals(value)) return each;
        }
        return null;
    }

    private Object items(Items items, Type type, Class<?> raw) throws GipsyHost.Refusal {
        Type element = argument(type, 0);
        Collection<Object> all = new ArrayList<>();
        if (raw.isArray()) {
            element = type instanceof GenericArrayType
                    ? ((GenericArrayType) type).getGenericComponentType() : raw.getComponentType();
        } else {
            cost += raw == Object.class ? GENERAL : 1;
            if (!raw.isInstance(all)) all = new LinkedHashSet<>();
            if (!raw.isInstance(all)) all = new LinkedList<>();
            if (!raw.isInstance(all)) return null;
        }
        // An array costs what its worst element does.
        int before = cost, worst = items.isEmpty() ? cost : Integer.MIN_VALUE;
        for (Object item : items) {
            all.add(convert(item, element));
            worst = Math.max(worst, cost);
            cost = before;
        }
        cost = worst;
        if (!raw.isArray()) return all;
        Object array = Array.newInstance(raw.getComponentType(), all.size());
        int index = 0;
        for (Object item : all) Array.set(array, index++, item);
        return array;
    }

    private Object fields(Fields fields, Type type, Class<?> raw) throws GipsyHost.Refusal {
        Map<String, Object> all = raw.isAssignableFrom(LinkedHashMap.class) ? new LinkedHashMap<>() : new TreeMap<>();
        if (!raw.isInstance(all) || !raw(argument(type, 0)).isAssignableFrom(String.class)) return null;
        int before = cost;
        for (String name : fields.keySet()) all.put(name, convert(fields.get(name), argument(type, 1)));
        cost = before + (raw == Object.class ? GENERAL : 0);
        return all;
    }

    private static Type argument(Type type, int index) {
        Type[] all = type instanceof ParameterizedType ? ((ParameterizedType) type).getActualTypeArguments() : null;
        return all != null && index < all.length ? all[index] : Object.class;
    }

    private static Class<?> raw(Type type) {
        if (type instanceof Class) return (Class<?>) type;
        if (type instanceof ParameterizedType) return raw(((ParameterizedType) type).getRawType());
        if (type instanceof WildcardType) return raw(((WildcardType) type).getUpperBounds()[0]);
        if (type instanceof TypeVariable) return raw(((TypeVariable<?>) type).getBounds()[0]);
        return Array.newInstance(raw(((GenericArrayType) type).getGenericComponentType()), 0).getClass();
    }

    private static int distance(Class<?> from, Class<?> to) {
        if (to == Object.class) return GENERAL;
        int steps = 0;
        for (; from != null && from != to && to.isAssignableFrom(from); from = from.getSuperclass()) steps++;
        return steps;
    }

    private static String describe(Object value) {
        if (value instanceof Items) return "an array";
        if (value instanceof Fields) return "a record";
        if (value instanceof byte[]) return "bytes";
        if (value instanceof String) return "a string";
        if (value instanceof BigInteger && ((BigInteger) value).bitLength() > 200) return "an integer";
        if (value instanceof Number || value instanceof Boolean) return value.toString();
        return "an object of class " + value.getClass().getSimpleName();
    }
}
