# Variants that have the same colour in every figure, in the order in which reports list them.
# Okabe and Ito's colours, then Paul Tol's: both sets were chosen for colour-blind readers.
os: "#d55e00"
ns: "#0072b2"
ons: "#009e73"
me_os: "#e69f00"
me_ns: "#56b4e9"
me_ons: "#cc79a7"
me_robust: "#882255"
nslc: "#332288"
gns: "#44aa99"
ogns: "#117733"
random: "#777777"
