//! What the analyser knows of each language other than English: its script, stop words and stemmer.

use std::ops::RangeInclusive;

use rust_stemmers::Algorithm;

/// The English meanings of each language's `probes`.
pub const PROBE_MEANINGS: [&str; 2] =
    ["The dog sleeps under the table.", "We bought bread and cheese yesterday."];

pub(super) struct Profile {
    pub code: &'static str,
    /// The letters of the language's script, or `None` for the Latin script.
    pub script: Option<RangeInclusive<char>>,
    pub stemmer: Option<Algorithm>,
    /// Letters that suggest this language among those of its script.
    pub own_letters: &'static str,
    pub stop_words: &'static str,
    /// Two sentences that show whether an embedding model reads the language.
    pub probes: [&'static str; 2],
}

const fn latin(
    code: &'static str,
    stemmer: Option<Algorithm>,
    own_letters: &'static str,
    stop_words: &'static str,
    probes: [&'static str; 2],
) -> Profile {
    Profile { code, script: None, stemmer, own_letters, stop_words, probes }
}

const fn without_stems(
    code: &'static str,
    script: RangeInclusive<char>,
    probes: [&'static str; 2],
) -> Profile {
    Profile { code, script: Some(script), stemmer: None, own_letters: "", stop_words: "", probes }
}

/// The index stores positions in this list, so a change to it needs a new `analyser::VERSION`. Of two
/// languages that fit a text equally well, the earlier is chosen.
pub(super) static PROFILES: [Profile; 25] = [
    latin(
        "de",
        Some(Algorithm::German),
        "äöüß",
        "aber alle als auch auf aus bei beim bis da damit dann das dass dem den denn der des die diese diesem \
         diesen dieser dieses doch du durch ein eine einem einen einer eines er es für gegen gibt haben hat hatte \
         ich ihr ihre im ist jetzt kann kein keine können man mein meine mit muss nach nicht noch nur ob oder \
         ohne schon sehr sein seine seit sich sie sind soll über um und uns unser unsere unter viel viele vom von \
         vor wann war waren warum weil welche welchem welchen welcher welches wem wen wenn wer werden wie wir \
         wird wo wurde wurden zu zum zur",
        ["Der Hund schläft unter dem Tisch.", "Wir haben gestern Brot und Käse gekauft."],
    ),
    latin(
        "es",
        Some(Algorithm::Spanish),
        "ñ¿¡áíóú",
        "al algo como cómo con cual cuál cuáles cuando cuándo cuánta cuántas cuánto cuántos de del desde donde \
         dónde el él ella ellos en entre era eran es esa ese eso esta está están estas este esto estos fue fueron \
         ha han hasta hay la las le les lo los más mi muy ni nos nuestra nuestro para pero por porque que qué \
         quien quién quiénes se ser si sin sobre son su sus también tiene todo todos un una uno unos y ya yo",
        ["El perro duerme debajo de la mesa.", "Ayer compramos pan y queso."],
    ),
    latin(
        "fr",
        Some(Algorithm::French),
        "àâçèêîôùûœ",
        "à au aussi aux avec avons ce ces cet cette chez combien comme comment dans de depuis des donc dont du \
         elle elles en est et étaient était été être il ils je la le les leur leurs lui mais mes mon ne nos notre \
         nous ont ou où par pas plus pour pourquoi quand que quel quelle quelles quels qui quoi sa sans se ses \
         son sont sous sur tous tout très un une vous",
        ["Le chien dort sous la table.", "Hier, nous avons acheté du pain et du fromage."],
    ),
    latin(
        "pt",
        Some(Algorithm::Portuguese),
        "ãõ",
        "à ao aos até com como da das de do dos e é ela ele eles em entre era essa esse esta está estão este eu \
         foi foram há isso já mais mas meu minha muito na não nas no nos nossa nosso o onde os ou para pela pelo \
         por porque quais qual quando quanto quantos que quem são se sem ser seu sobre sua também tem um uma você",
        ["O cachorro dorme debaixo da mesa.", "Ontem compramos pão e queijo."],
    ),
    latin(
        "it",
        Some(Algorithm::Italian),
        "ìò",
        "abbiamo agli ai al alla alle anche che chi ci come con cosa da dal dalla degli dei del della delle di \
         dove e è ed era fra gli ha hanno ho il io la le lo ma mio nei nel nella noi non nostro per perché più \
         quale quali quando quanti quanto quello questa questo se si sono sua sul sulla suo tra un una uno viene",
        ["Il cane dorme sotto il tavolo.", "Ieri abbiamo comprato pane e formaggio."],
    ),
    latin(
        "nl",
        Some(Algorithm::Dutch),
        "",
        "aan als bij dan dat de deze die dit door een en er geen hebben heeft het hij hoe hoeveel ik je kan maar \
         met mijn moet naar niet nog om ons onze ook op te tot uit van veel voor waar waarom wanneer wat welk \
         welke werd wie wij worden wordt ze zich zij zijn",
        ["De hond slaapt onder de tafel.", "We hebben gisteren brood en kaas gekocht."],
    ),
    latin(
        "tr",
        Some(Algorithm::Turkish),
        "ğışİ",
        "ama ben bir biz bu çok da daha de değil diye en gibi göre hangi hangisi hem her için ile ise kaç kadar \
         ki kim kimdi kimdir kimin mi mı mu mü nasıl ne neden nedir neler nelerdir nerede neydi neyi niçin o olan \
         olarak önce sonra şu tarafından var ve veya ya yok",
        ["Köpek masanın altında uyuyor.", "Dün ekmek ve peynir aldık."],
    ),
    latin(
        "sv",
        Some(Algorithm::Swedish),
        "å",
        "är att av de den det där eller en ett efter från för han har hon hur här inte jag kan med men när och \
         om på sig ska som till vad var varför vem vi vid vilka vilken vilket vår våra",
        ["Hunden sover under bordet.", "Vi köpte bröd och ost i går."],
    ),
    latin(
        "da",
        Some(Algorithm::Danish),
        "æø",
        "af at blev de den der det efter eller en er et fra han har hun hvad hvem hvilke hvilken hvor hvordan \
         hvorfor hvornår ikke jeg kan med men og om på sig skal som til var ved vi vores",
        ["Hunden sover under bordet.", "Vi købte brød og ost i går."],
    ),
    latin(
        "no",
        Some(Algorithm::Norwegian),
        "æø",
        "å av ble de den det eller en er et etter fra han har hun hva hvem hvilke hvilken hvor hvordan hvorfor \
         ikke jeg kan med men når og om på seg skal som til var vår ved vi",
        ["Hunden sover under bordet.", "Vi kjøpte brød og ost i går."],
    ),
    latin(
        "fi",
        Some(Algorithm::Finnish),
        "",
        "ei että hän ja joka jos kanssa koska kuin kuinka kuka kun meidän mikä miksi milloin minä missä miten \
         mitä mutta myös niin nyt oli olla ovat se sen tai tämä vain",
        ["Koira nukkuu pöydän alla.", "Ostimme eilen leipää ja juustoa."],
    ),
    latin(
        "hu",
        Some(Algorithm::Hungarian),
        "őű",
        "ami az azt csak de egy és ez ezt hány hogy hogyan hol ki már meg még melyik mert mi miért mikor milyen \
         mint mit nem vagy van vannak volt",
        ["A kutya az asztal alatt alszik.", "Tegnap kenyeret és sajtot vettünk."],
    ),
    latin(
        "ro",
        Some(Algorithm::Romanian),
        "ășț",
        "această acest al ale când care cât câte ce cine cu cum dar de despre din după este fost în la lui mai \
         noi nu pe pentru prin sau să se și sunt un unde",
        ["Câinele doarme sub masă.", "Ieri am cumpărat pâine și brânză."],
    ),
    latin(
        "pl",
        None,
        "ąćęłńśźż",
        "ale był była było co czy dla dlaczego gdzie ile jak jaka jaki jakie jest już kiedy kto która które który \
         lub ma na nie od oraz po przez są się ta tak tego ten w we z za że",
        ["Pies śpi pod stołem.", "Wczoraj kupiliśmy chleb i ser."],
    ),
    latin(
        "vi",
        None,
        "đơưạảấầếềệịọộờớợụủứữ",
        "ai bao các cho có của đã đâu để được gì khi không là một nào này nhiêu những ở thì tôi trong và về với",
        ["Con chó ngủ dưới gầm bàn.", "Hôm qua chúng tôi đã mua bánh mì và phô mai."],
    ),
    Profile {
        code: "ru",
        script: Some('\u{400}'..='\u{4FF}'),
        stemmer: Some(Algorithm::Russian),
        own_letters: "ыэъё",
        stop_words: "а без бы был была были было быть в во вы где да для до его ее её если есть же за зачем и из или их \
                     к как какая какие каких какого какое какой каком какую когда кого который кто ли мы на над нас \
                     наш не нет но о об он она они от по под почему при с сколько со так также то того только у уже \
                     чего чем что чтобы эта эти это этот я",
        probes: ["Собака спит под столом.", "Вчера мы купили хлеб и сыр."],
    },
    Profile {
        code: "uk",
        script: Some('\u{400}'..='\u{4FF}'),
        stemmer: None,
        own_letters: "іїєґ",
        stop_words: "або але був була були було в від він вона де для до є з за і із й коли ми на не по про скільки \
                     та у хто це чи чому що як яка який які",
        probes: ["Собака спить під столом.", "Учора ми купили хліб і сир."],
    },
    Profile {
        code: "ar",
        script: Some('\u{600}'..='\u{6FF}'),
        stemmer: Some(Algorithm::Arabic),
        own_letters: "",
        stop_words: "أن أو أي أين إلى إن التي الذي الذين بعد بين تم ثم ذلك على عن عند في فيه فيها قبل قد كان كانت كل كم \
                     كيف لا لم لماذا ما ماذا متى مع من هذا هذه هل هو هي",
        probes: ["الكلب نائم تحت الطاولة.", "اشترينا الخبز والجبن أمس."],
    },
    Profile {
        code: "el",
        script: Some('\u{370}'..='\u{3FF}'),
        stemmer: Some(Algorithm::Greek),
        own_letters: "",
        stop_words: "από για γιατί δεν είναι ένα η ήταν θα και με μια να ο οι ποια ποιο ποιος πότε που πού πώς σε στην \
                     στο τα τη την της τι το τον του των",
        probes: ["Ο σκύλος κοιμάται κάτω από το τραπέζι.", "Χθες αγοράσαμε ψωμί και τυρί."],
    },
    without_stems("he", '\u{590}'..='\u{5FF}', ["הכלב ישן מתחת לשולחן.", "אתמול קנינו לחם וגבינה."]),
    without_stems("hi", '\u{900}'..='\u{97F}', ["कुत्ता मेज़ के नीचे सो रहा है।", "कल हमने रोटी और पनीर खरीदा।"]),
    without_stems("th", '\u{E00}'..='\u{E7F}', ["สุนัขนอนอยู่ใต้โต๊ะ", "เมื่อวานเราซื้อขนมปังและชีส"]),
    without_stems(
        "ko",
        '\u{AC00}'..='\u{D7AF}',
        ["개가 탁자 밑에서 자고 있다.", "우리는 어제 빵과 치즈를 샀다."],
    ),
    without_stems(
        "ja",
        '\u{3040}'..='\u{30FF}',
        ["犬がテーブルの下で寝ています。", "昨日パンとチーズを買いました。"],
    ),
    without_stems("zh", '\u{3400}'..='\u{9FFF}', ["狗在桌子下面睡觉。", "我们昨天买了面包和奶酪。"]),
];
