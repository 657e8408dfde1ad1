import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.math.RoundingMode;
import javax.xml.parsers.DocumentBuilder;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.OutputKeys;
import javax.xml.transform.Transformer;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.w3c.dom.Document;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

/** The Java stage: an amount for each line, and the tax and total of each order. */
public class Price {
    private static final BigDecimal TAX_RATE = new BigDecimal("0.21");
    private static DocumentBuilder parser;
    private static Transformer writer;

    public static String price(String xml) throws Exception {
        if (writer == null) {
            prepare();
        }
        Document document = parser.parse(new InputSource(new StringReader(xml)));
        NodeList orders = document.getElementsByTagName("order");
        for (int i = 0, count = orders.getLength(); i < count; i++) {
            priceOrder((Element) orders.item(i));
        }
        StringWriter out = new StringWriter();
        writer.transform(new DOMSource(document), new StreamResult(out));
        return out.toString();
    }

    private static void prepare() throws Exception {
        DocumentBuilderFactory factory = DocumentBuilderFactory.newInstance();
        factory.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
        parser = factory.newDocumentBuilder();
        writer = TransformerFactory.newInstance().newTransformer();
        writer.setOutputProperty(OutputKeys.OMIT_XML_DECLARATION, "yes");
    }

    private static void priceOrder(Element order) {
        BigDecimal net = new BigDecimal("0.00");
        NodeList lines = order.getElementsByTagName("line");
        for (int i = 0, count = lines.getLength(); i < count; i++) {
            Element line = (Element) lines.item(i);
            BigDecimal amount = number(order, line, "quantity", "[1-9][0-9]*")
                    .multiply(number(order, line, "price", "[0-9]+\\.[0-9]{2}"));
            line.setAttribute("amount", amount.toPlainString());
            net = net.add(amount);
        }
        BigDecimal tax = net.multiply(TAX_RATE).setScale(2, RoundingMode.HALF_UP);
        order.setAttribute("tax", tax.toPlainString());
        order.setAttribute("total", net.add(tax).toPlainString());
    }

    private static BigDecimal number(Element order, Element line, String name, String form) {
        String written = line.getAttribute(name);
        if (!written.matches(form)) {
            throw new IllegalArgumentException(
                    "order " + order.getAttribute("id") + ": '" + written + "' is not a " + name);
        }
        return new BigDecimal(written);
    }
}
