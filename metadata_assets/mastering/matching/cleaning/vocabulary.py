"""Word lists, model-written. They cover English best; other words are still compared by spelling."""

from metadata_assets.mastering.matching.cleaning.text import spellings


def _listed(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TITLES = _listed(
    """mr mrs ms miss mx dr prof professor sir dame rev reverend hon capt herr frau mme mlle
    phd md esq mba cpa obe mbe"""
)
GENERATIONS = spellings("jr jr jnr junior ii 2nd; sr sr snr senior; iii iii 3rd; iv iv 4th")
SURNAME_PARTICLES = _listed(
    "van von der den de del della di da dos du la le al el bin ibn ter ten st mc mac o"
)

ROLE_MAILBOXES = _listed(
    """info admin office contact sales support hello help mail email enquiries inquiries billing accounts
    accounting invoices hr team service reception noreply no-reply donotreply webmaster postmaster
    none noemail no-email nomail no na unknown test dummy null nobody placeholder"""
)

LEGAL_FORMS = _listed(
    """inc incorporated corp corporation co company ltd limited llc llp lp plc pllc gmbh mbh ag kg kgaa ug
    sa sas sarl srl spa sl bv nv ab oy oyj asa aps pty pte pvt kk ltda ooo se"""
)
FILLER_WORDS = _listed("the of and at for in de di del della der des du la le et und fur")
UNIT_WORDS = _listed("department division team unit")
INSTITUTION_WORDS = _listed(
    "university college institute laboratory research hospital bank foundation polytechnic"
)
SUBUNIT_WORDS = _listed(
    """department division team unit group office branch store plant site warehouse center school faculty
    finance accounting sales marketing operations engineering legal hr purchasing procurement logistics
    production quality support payroll treasury"""
)

_NUMBERS = """1 one first 1st; 2 two second 2nd ii; 3 three third 3rd iii; 4 four fourth 4th iv;
    5 five fifth 5th; 6 six sixth 6th; 7 seven seventh 7th; 8 eight eighth 8th; 9 nine ninth 9th;
    10 ten tenth 10th"""

ORGANISATION_SPELLINGS = spellings(
    f"""{_NUMBERS}; university univ universitat universita universite universidad universidade universiteit;
    department dept dep; division div; institute inst institut instituto istituto; international intl;
    national natl; center centre ctr cntr; laboratory lab labs laboratories; association assn assoc;
    manufacturing mfg; services service svc svcs; technology tech technologies technical; systems system sys;
    engineering eng engg engr; management mgmt mgt; operations ops; brothers bros; group grp;
    industries ind inds industry; holdings holding hldgs; administration admin; marketing mktg;
    accounting acctg; development dev; warehouse whse wh; building bldg; headquarters hq;
    saint st ste; mount mt; fort ft; hospital hosp; school sch; solutions solns; distribution dist distr;
    equipment equip; supply supplies; enterprises enterprise ent; finance fin; maintenance maint"""
)
MARKER_WORDS = _listed("north south east west northeast northwest southeast southwest upper lower")

ADDRESS_SPELLINGS = spellings(
    f"""{_NUMBERS}; st street str strasse saint; ave avenue av; rd road; dr drive; blvd boulevard; ln lane;
    pl place; ct court; cres crescent; cct circuit; cl close; sq square; ter terrace tce; pkwy parkway;
    hwy highway; cir circle; n north; s south; e east; w west; ne northeast; nw northwest; se southeast;
    sw southwest; mt mount; ft fort; unit apt apartment suite ste flat; fl floor; bldg building"""
)
STREET_WORDS = _listed("st ave rd dr blvd ln pl ct cres cct cl sq ter pkwy hwy cir way n s e w ne nw se sw")

COUNTRIES = spellings(
    """us usa unitedstates unitedstatesofamerica; gb uk gbr unitedkingdom greatbritain; de deu germany
    deutschland; fr fra france; es esp spain espana; it ita italy italia; nl nld netherlands nederland;
    ca can canada; au aus australia; in ind india; cn chn china; jp jpn japan; br bra brazil brasil;
    mx mex mexico; ch che switzerland schweiz; at aut austria; se swe sweden; ie irl ireland; pl pol poland;
    sg sgp singapore; nz nzl newzealand; be bel belgium; pt prt portugal; dk dnk denmark; no nor norway"""
)

# Given names that lie one or two letters from another name, so the difference need not be a typo.
LOOK_ALIKE_NAMES = _listed(
    """adrian adriana aiden alan alana alberto alberta alessandro alessandra alicia amelia amy ana andre
    andrea andreas angel angelo antonia aria ava brandon brenda brendan brian briana bruno bruna caden
    camila carl carla carlo carlos cara clara claire claude claudia claudio dana daniela dario daria dean
    denis denise don donna dylan eli elias elena elisa emil emilia emilio emma eric erica erin ethan eva
    evan eve fernando fernanda francesco francesca gabriela gary georgia georgina hayden ian jaden jan jana
    jane jason jayden jean jesse joan joel juan juana judy julia julian juliana julie julio june justin
    justine kara karen karl karla kayla kyla kyle lara laura lauren lea leah leon leona lila lily lola lucas
    lucia lucy luis luisa luke marc marcia marco marcus maria marian marie marina mario marion mark marta
    martha martina mason maya mia mila milo nina noel noelle nora paul paula pauline paulo petra ramon
    ramona renata renato rene renee roberta roberto rosa rose ryan sean silvia silvio simon simona simone
    sofia sophia sophie stefan stefania tara tina tyler valentin valentina yasmin zara"""
)

# Each group is a formal name and its familiar forms. A form may stand in several groups.
NICKNAME_GROUPS = tuple(
    tuple(group.split(","))
    for group in _listed(
        """abigail,abby,gail abraham,abe,bram adolphus,adolf,adolph,dolph albert,al,bert,bertie
        alexander,alex,alec,alick,sandy,sasha,xander,al alexandra,alex,sandra,sasha,lexi,sandy
        alfred,alf,alfie,fred,freddie,freddy,al alan,allan,allen,al alice,allie,ally alison,ali,allie
        amanda,mandy andrew,andy,drew angela,angie ann,anne,anna,annie,nan,nancy anthony,antony,tony
        antonio,tony,toni archibald,archie arthur,art,artie augustus,gus barbara,barb,babs,barbie
        bartholomew,bart beatrice,bea,trixie benjamin,ben,benny,benji bernard,bernie,barney bradley,brad
        caroline,carrie,carol catherine,katherine,kathryn,katharine,kate,katie,kathy,cathy,kat,kitty,kay
        charles,charlie,charley,chuck,chas charlotte,lottie,charlie christine,christina,chris,tina,chrissy
        christopher,chris,kit,topher clifford,cliff cynthia,cindy daniel,dan,danny danielle,dani
        david,dave,davy,davey deborah,debra,deb,debbie dennis,denny dmitri,dmitry,dima donald,don,donnie
        dorothy,dot,dottie,dolly,dora douglas,doug edgar,ed,eddie edmund,ed,eddie,eddy,ned,ted
        edward,ed,eddie,eddy,ned,ted,teddy edwin,ed,eddie,eddy,ned eleanor,ellie,nell,nora,ella
        elizabeth,elisabeth,liz,lizzie,beth,betty,betsy,eliza,bess,bessie,libby,lisa,elsie
        emily,em,emmy,millie
        ernest,ernie eugene,gene florence,flo,florrie frances,fran,fanny,frankie francis,frank,frankie,fran
        francisco,paco,pancho franklin,frank frederick,frederic,fred,freddie,freddy,fritz,rick
        gabriel,gabe gabrielle,gabriella,gabby geoffrey,jeffrey,geoff,jeff george,georgie,geordie,geo
        gerald,gerard,gerry,jerry gertrude,gertie,trudy gilbert,gil,bert giuseppe,beppe gregory,greg
        harold,harry,hal harriet,hattie helen,nell,nellie,lena henry,harry,hank,hal herbert,herb,bert,bertie
        howard,howie hugh,hughie isaac,ike,zac isabel,isabella,isabelle,bella,izzy jacob,jake
        jacqueline,jackie james,jim,jimmy,jimmie,jamie,jas janet,jan jennifer,jen,jenny,jenn
        jeremy,jeremiah,jerry jessica,jess,jessie joanna,joanne,jo johannes,johann,hans
        john,jack,johnny,johnnie,jock,jon jonathan,jon,jonny jose,pepe joseph,joe,joey,jos
        josephine,jo,josie joshua,josh judith,judy kathleen,kathy,kate,katie kenneth,ken,kenny kimberly,kim
        lawrence,laurence,larry,laurie leonard,len,lenny,leo lewis,louis,lou,lew,louie louise,louisa,lou
        margaret,maggie,meg,peggy,peg,marge,madge,margie,greta,daisy martin,marty mary,molly,polly,mae,mamie
        matilda,tilly,mattie matthew,matt,matty maximilian,maxwell,max melissa,mel,missy
        michael,mike,mick,mickey,micky,mikey michelle,shelly mikhail,misha
        mohammed,muhammad,mohamed,mohammad,mohd,mo nathaniel,nathan,nat,nate nicholas,nicolas,nick,nicky
        nicole,nicola,nikki oliver,ollie olivia,liv pamela,pam patricia,pat,patty,trish,tricia,patsy
        patrick,pat,paddy penelope,penny percival,percy peter,pete philip,phillip,phil,pip raymond,ray
        rebecca,becky,becca reginald,reg,reggie richard,rich,rick,ricky,dick,dickie,richie
        robert,rob,bob,bobby,robbie,bert,robin rodney,roderick,rod ronald,ron,ronnie russell,russ
        samantha,sam,sammy samuel,sam,sammy sandra,sandy sarah,sara,sally,sadie sidney,sydney,sid
        stanley,stan stephanie,steph stephen,steven,steve,stevie susan,susanna,suzanne,sue,susie,suzy
        terence,terrence,terry theodore,theo,ted,teddy theresa,teresa,terry,tess,tessa thomas,tom,tommy,thos
        timothy,tim,timmy valerie,val victor,vic victoria,vicky,vicki,tori vincent,vince,vinny
        virginia,ginny vladimir,vlad,volodya walter,walt,wally wilfred,wilf,fred
        william,will,bill,billy,billie,willie,willy,liam,wm winifred,winnie zachary,zach,zack"""
    )
)


def _formal_names() -> dict[str, list[str]]:
    formal: dict[str, list[str]] = {}
    for group in NICKNAME_GROUPS:
        for name in group:
            formal.setdefault(name, []).append(group[0])
    return formal


FORMAL_NAMES = _formal_names()
"""For each name in those groups, the formal names that it may stand for."""
